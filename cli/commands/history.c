#include <string.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/view.h"

enum { TIME_WIDTH = 19, DETAIL_COLUMN = 4, REASON_COLUMN = 49, USUAL_LIMIT = 20 };

// Both lists are newest first. Events of the whole node come with every GPU's answer.
static void merge(json_t *into, const json_t *from, const char *key, size_t limit) {
    json_t *list = json_object_get(into, key);
    size_t at = 0;
    EACH_IN (entry, from, key) {
        while (at < json_array_size(list) && !json_equal(json_array_get(list, at), entry) &&
               strcmp(text_at(json_array_get(list, at), "time"), text_at(entry, "time")) >= 0)
            at++;
        if (!json_equal(json_array_get(list, at), entry))
            json_array_insert(list, at, entry);
        at++;
    }
    if (flag_at(from, "truncated") || json_array_size(list) > limit)
        json_object_set_new(into, "truncated", json_true());
    while (json_array_size(list) > limit)
        json_array_remove(list, json_array_size(list) - 1);
}

static json_t *fetch(struct client *client, const struct options *options) {
    const int64_t limit = GIVEN(options, LIMIT)   ? options->limit
                          : GIVEN(options, SINCE) ? MAX_HISTORY_ENTRIES
                                                  : USUAL_LIMIT;
    const struct gpu_names *gpus = &options->gpus;
    json_auto_t *history =
        client_history(client, gpus->count ? gpus->names[0] : NULL, options->since, limit);
    for (int32_t i = 1; history && i < gpus->count; i++) {
        json_auto_t *more = client_history(client, gpus->names[i], options->since, limit);
        if (!more)
            return NULL;
        merge(history, more, "rounds", (size_t)limit);
        merge(history, more, "events", (size_t)limit);
    }
    return TAKE(history);
}

static void start_row(const json_t *entry) {
    print_cell(PLAIN, TIME_WIDTH, "%s", phrase_time(text_at(entry, "time")).text);
    print_cell(PLAIN, ID_WIDTH, "%s", *text_at(entry, "gpu") ? text_at(entry, "gpu") : "node");
}

static void print_detail(const char *text) {
    if (!*text)
        return;
    print_words(FAINT, DETAIL_COLUMN, "%s", text);
    end_line();
}

static void print_event(const json_t *event) {
    const bool is_state = text_is(event, "kind", "state");
    const char *what = text_at(event, is_state ? "state" : "kind");
    start_row(event);
    print_cell(is_state ? colour_of(what) : BOLD, 11, "%s", what);
    print_words(PLAIN, REASON_COLUMN, "%s", text_at(event, is_state ? "reason" : "message"));
    end_line();
    if (is_state && state_of(event) != STATE_HEALTHY && !text_is(event, "reason", "starting"))
        print_detail(text_at(event, "message"));
}

static void print_round(const json_t *round) {
    const json_t *evidence = json_object_get(round, "evidence");
    start_row(round);
    print_cell(colour_of(text_at(round, "outcome")), 11, "%s", text_at(round, "outcome"));
    print_cell(PLAIN, 5, "%s", text_at(round, "level"));
    if (!text_is(round, "outcome", "skipped"))
        print_cell(PLAIN, -8, "%s", phrase_seconds(real_at(round, "seconds")).text);
    end_line();

    char detail[MESSAGE_SIZE];
    TEXT_SET(detail, text_is(round, "outcome", "pass") ? "" : text_at(round, "message"));
    if (*text_at(evidence, "actual"))
        describe_evidence(evidence, detail);
    print_detail(detail);
}

static void print_list(const json_t *history, const char *key, const char *headings,
                       void (*print_entry)(const json_t *entry)) {
    if (length_at(history, key) == 0)
        return;
    end_line();
    print_cell(FAINT, 0, "%-*s  %-*s  %s", TIME_WIDTH, "TIME (UTC)", ID_WIDTH, "GPU", headings);
    end_line();
    EACH_IN (entry, history, key)
        print_entry(entry);
}

static void print_history(const json_t *history) {
    print_words(BOLD, 0, "%s: ", text_at(history, "host"));
    print_paragraph(PLAIN, "%s and %s, newest first",
                    phrase_plural(length_at(history, "events"), "event").text,
                    phrase_plural(length_at(history, "rounds"), "round").text);
    view_simulated(history);
    if (flag_at(history, "truncated"))
        print_paragraph(PLAIN, "There are older ones: choose with --since, --limit or --gpu.");
    print_list(history, "events", "EVENT        REASON", print_event);
    print_list(history, "rounds", "ROUND        LEVEL      TOOK", print_round);
}

static int show_history(const struct options *options, const struct settings *settings) {
    struct client client = client_for(options, settings);
    json_auto_t *status = client_verdicts(&client);
    json_auto_t *history = status ? fetch(&client, options) : NULL;
    if (!history)
        return client_fail(&client);

    json_object_set(history, "host", json_object_get(status, "host"));
    json_object_set(history, "simulated", json_object_get(status, "simulated"));
    if (GIVEN(options, JSON))
        print_json(history);
    else
        print_history(history);
    return EXIT_SUCCESS;
}

const struct command history_command = {
    .name = "history",
    .summary = "Show past rounds and changes of state",
    .options = WITH(SINCE) | WITH(LIMIT) | WITH(GPU) | WITH(TIMEOUT) | WITH(JSON),
    .run = show_history,
};
