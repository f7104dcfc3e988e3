// What needs attention on many nodes, from their daemons or from saved documents.
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/document.h"
#include "cli/fleet/brief.h"
#include "cli/fleet/outliers.h"
#include "cli/fleet/sources.h"
#include "cli/fleet/suspects.h"
#include "cli/fleet/view.h"
#include "cli/history_source.h"
#include "cli/terminal.h"
#include "common/log.h"

// Entries of each list in one node's history.
enum { HISTORY_LIMIT = 1000 };

struct fleet {
    json_t *nodes, *unreachable, *suspects;
    struct outliers outliers;
    const struct history_query *query;
    bool out_of_memory;
};

typedef int json_comparison(const json_t *one, const json_t *other);

static void fleet_release(struct fleet *fleet) {
    outliers_release(&fleet->outliers);
    json_decref(fleet->nodes);
    json_decref(fleet->unreachable);
    json_decref(fleet->suspects);
}

static json_t *on_status(void *context, const struct source_result *result) {
    struct fleet *fleet = context;
    if (!result->status) {
        json_t *entry = json_pack("{so so}", "source", brief_text(result->source), "error",
                                  brief_text(result->error));
        fleet->out_of_memory |= json_array_append_new(fleet->unreachable, entry) < 0;
        return NULL;
    }
    json_t *node = brief_of_node(result->source, result->status);
    fleet->out_of_memory = fleet->out_of_memory || json_array_append_new(fleet->nodes, node) < 0 ||
                           outliers_add_node(&fleet->outliers, node, result->status) < 0;
    return fleet->out_of_memory ? NULL : node;
}

static void on_history(void *context, json_t *node, const json_t *history, const char *error) {
    struct fleet *fleet = context;
    if (flag_at(history, "truncated"))
        error = "it has more entries than were read; narrow --since and --until";
    error = error ?: history_explain_unanswered(history, fleet->query);
    json_object_set_new(node, "history_error", brief_text(error ?: ""));
    json_auto_t *held = json_object();
    EACH_IN (hold, history, "holds")
        json_object_set_new(held, text_at(hold, "gpu"), json_true());
    json_object_set_new(node, "job_gpus", json_integer((json_int_t)json_object_size(held)));
    suspects_add_node(fleet->suspects, node, history);
}

static int compare_states(const json_t *one, const json_t *other) {
    return (int)state_of(one) - (int)state_of(other);
}

static int compare_ratios(const json_t *one, const json_t *other) {
    const double a = real_at(one, "ratio"), b = real_at(other, "ratio");
    return (a > b) - (a < b);
}

// Breaks ties by name, so that the order does not depend on which answer came first.
static int compare_entries(const void *one, const void *other, void *comparison) {
    const json_t *a = *(json_t *const *)one, *b = *(json_t *const *)other;
    int order = (*(json_comparison **)comparison)(a, b);
    static const char *const names[] = {"host", "source", "gpu"};
    for (size_t i = 0; i < ARRAY_SIZE(names) && order == 0; i++)
        order = strverscmp(text_at(a, names[i]), text_at(b, names[i]));
    return order;
}

// A new list, or NULL without memory.
static json_t *sorted(const json_t *list, json_comparison *comparison) {
    const size_t count = json_array_size(list);
    CLEANUP(freep) json_t **entries = calloc(count + 1, sizeof(void *));
    json_auto_t *result = entries ? json_array() : NULL;
    if (!result)
        return NULL;
    for (size_t i = 0; i < count; i++)
        entries[i] = json_array_get(list, i);
    qsort_r(entries, count, sizeof(void *), compare_entries, &comparison);
    for (size_t i = 0; i < count; i++)
        if (json_array_append(result, entries[i]) < 0)
            return NULL;
    return TAKE(result);
}

// A source without an answer counts as unknown, and an outlier as degraded.
static enum state worst_state(const struct fleet *fleet, const json_t *outliers) {
    enum state worst = json_array_size(fleet->unreachable) > 0 ? STATE_UNKNOWN
                       : json_array_size(outliers) > 0         ? STATE_DEGRADED
                                                               : STATE_HEALTHY;
    for (size_t i = 0; i < json_array_size(fleet->nodes); i++) {
        const enum state state = state_of(json_array_get(fleet->nodes, i));
        worst = is_worse(state, worst) ? state : worst;
    }
    return worst;
}

static json_t *fleet_to_json(struct fleet *fleet) {
    const struct history_query *query = fleet->query;
    json_auto_t *outliers = outliers_find(&fleet->outliers);
    json_auto_t *document = json_pack(
        "{si ss so so so}", "schema", 1, "state",
        name_of(&verdict_state_names, (int)worst_state(fleet, outliers)), "nodes",
        sorted(fleet->nodes, compare_states), "unreachable",
        sorted(fleet->unreachable, compare_states), "outliers", sorted(outliers, compare_ratios));
    if (query && json_object_update_new(
                     document, json_pack("{so so}", "owner", brief_text(query->owner), "suspects",
                                         sorted(fleet->suspects, suspects_compare))) < 0)
        return NULL;
    return TAKE(document);
}

// Otherwise each of a thousand sources would report it.
static bool can_read_tls_files(const struct tls_options *tls) {
    const char *const files[] = {tls->cacert, tls->capath, tls->cert, tls->key};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (files[i] && access(files[i], R_OK) < 0)
            return log_errno(-errno, "cannot read %s", files[i]) == 0;
    return true;
}

static int refuse_no_sources(void) {
    log_error("name the sources: daemons as HOST:PORT or URLs, or files of --json");
    return EX_USAGE;
}

static int show_fleet(const struct options *options, const struct settings *settings) {
    if (options->operand_count == 0)
        return refuse_no_sources();
    struct history_source history;
    if (!history_source_open(&history, options, settings))
        return client_fail(&history.client);
    if (!can_read_tls_files(&options->tls))
        return EX_USAGE;
    history.query.limit = HISTORY_LIMIT;
    history.query.only = 1U << LIST_ROUNDS | 1U << LIST_FINDINGS | 1U << LIST_DRIVER_EVENTS;
    history.query.skip = 1U << SKIP_GOOD_ROUNDS;
    const struct history_query *query =
        GIVEN(options, OWNER) || GIVEN(options, SINCE) || GIVEN(options, UNTIL) ? &history.query
                                                                                : NULL;

    CLEANUP(fleet_release)
    struct fleet fleet = {.nodes = json_array(),
                          .unreachable = json_array(),
                          .suspects = json_array(),
                          .query = query};
    const int failure =
        sources_read(options, query, &(struct source_handlers){on_status, on_history, &fleet});
    if (failure)
        return failure;
    if (json_array_size(fleet.nodes) + json_array_size(fleet.unreachable) == 0 &&
        !fleet.out_of_memory)
        return refuse_no_sources();
    json_auto_t *document = fleet.out_of_memory ? NULL : fleet_to_json(&fleet);
    if (!document) {
        log_errno(-ENOMEM, "cannot keep what the sources said");
        return state_exit_status(STATE_UNKNOWN);
    }
    if (GIVEN(options, JSON))
        print_json(document);
    else
        view_fleet(document);
    return state_exit_status(state_of(document));
}

const struct command fleet_command = {
    .name = "fleet",
    .operands = "SOURCE...",
    .summary = "Show what needs attention on many nodes, or in saved burns",
    .options = {WITH(OWNER), WITH(SINCE), WITH(UNTIL), WITH(TIMEOUT), WITH(CACERT), WITH(CAPATH),
                WITH(CERT), WITH(KEY), WITH(INSECURE), WITH(JSON)},
    .run = show_fleet,
};
