#include "cli/summary.h"

#include <string.h>

#include "monitor/clock.h"
#include "monitor/phrase.h"

enum { NPD_BYTES = 80 };

static void set_verdict(struct summary *summary, enum state state, const char *reason,
                        const char *message) {
    summary->state = state;
    TEXT_SET(summary->reason, reason);
    TEXT_SET(summary->message, message);
}

static struct summary summary_from_json(const json_t *subject) {
    struct summary summary = {0};
    set_verdict(&summary, state_of(subject), text_at(subject, "reason"),
                text_at(subject, "message"));
    TEXT_SET(summary.gpu, text_at(subject, "id"));
    return summary;
}

static bool is_paused(const json_t *status) {
    return json_is_object(json_object_get(status, "paused"));
}

// The document's times are whole seconds, so the age may be wrong by up to a second.
static bool pass_is_too_old(const json_t *status, const json_t *gpu, int64_t max_age) {
    const int64_t passed = rfc3339_parse(text_at(gpu, "last_pass"));
    return max_age != UNKNOWN &&
           (passed < 0 || rfc3339_parse(text_at(status, "time")) - passed > max_age);
}

static struct summary gpu_summarise(const json_t *status, const json_t *gpu,
                                    const struct pass_rules *rules) {
    struct summary summary = summary_from_json(gpu);
    if (rules->for_a_job && flag_at(gpu, "hang_unresolved") && summary.state != STATE_FAILED)
        set_verdict(&summary, STATE_UNKNOWN, "unconfirmed",
                    "it hung, and has not ended a round since");
    const bool not_fresh = rules->fresh && !flag_at(gpu, "fresh");
    if (is_worse(summary.state, STATE_DEGRADED) ||
        !(not_fresh || pass_is_too_old(status, gpu, rules->max_age)))
        return summary;

    const bool busy = flag_at(gpu, "busy") || length_at(gpu, "holds") > 0;
    if (is_paused(status) || busy) {
        if (summary.state != STATE_HEALTHY)
            return summary;
        set_verdict(&summary, STATE_UNTESTED, is_paused(status) ? "paused" : "busy",
                    not_fresh ? "no fresh round ran" : "it has no pass within --max-age");
        TEXT_APPEND(summary.message, "%s",
                    is_paused(status) ? ", and none will until `gpuvet resume`"
                                      : ", because a job has the GPU");
    } else if (not_fresh) {
        set_verdict(&summary, STATE_UNKNOWN, "incomplete",
                    "no fresh round has ended; see `gpuvet status`, or raise --timeout");
    } else if (summary.state != STATE_UNTESTED) {
        set_verdict(&summary, STATE_UNKNOWN, "stale", "it has no pass within --max-age");
    }
    return summary;
}

// Appends the count of each reason in the worst state. `node` is NULL if only some GPUs count.
static void append_reason_counts(struct summary *worst, struct tally alike, const json_t *node) {
    EACH_IN (finding, node, "findings")
        if (state_of(finding) == worst->state)
            tally_add_words(&alike, text_at(finding, "reason"), text_at(finding, "action"));
    char causes[MESSAGE_SIZE];
    tally_describe(&alike, causes);
    TEXT_APPEND(worst->message, "%s", causes);
}

static struct summary gpus_summarise(const json_t *status, const struct gpu_names *gpus,
                                     const struct pass_rules *rules, struct tally *alike) {
    struct summary worst = {.state = STATE_HEALTHY};
    int64_t worst_rank = INT64_MAX;
    bool may_be_hung = false;
    EACH_IN (gpu, status, "gpus") {
        if (!gpu_is_named(gpu, gpus))
            continue;
        const struct summary one = gpu_summarise(status, gpu, rules);
        may_be_hung |= flag_at(gpu, "hang_unresolved");
        if (is_worse(one.state, worst.state))
            *alike = (struct tally){0};
        if (gpu_rank(gpu, one.state) < worst_rank) {
            worst = one;
            worst_rank = gpu_rank(gpu, one.state);
        }
        if (one.state == worst.state)
            tally_add_words(alike, one.reason, text_at(gpu, "action"));
    }
    append_reason_counts(&worst, *alike, gpus->count == 0 ? status : NULL);
    worst.others = alike->count > 0 ? alike->count - 1 : 0;
    worst.may_be_hung = may_be_hung;
    return worst;
}

// The state is that of the GPUs named, but its reader should know that the node is out of service.
static void mention_failure_of_node(struct summary *summary, const json_t *status) {
    EACH_IN (finding, status, "findings")
        if (state_of(finding) == STATE_FAILED && summary->state != STATE_FAILED) {
            TEXT_APPEND(summary->message, ", but the node has failed (%s)",
                        text_at(finding, "reason"));
            return;
        }
}

struct summary summarise(const json_t *status, const struct gpu_names *gpus,
                         const struct pass_rules *rules) {
    struct tally alike = {0};
    struct summary worst = gpus_summarise(status, gpus, rules, &alike);
    const bool may_be_hung = worst.may_be_hung;

    const char *unknown = status_find_unknown_gpu(status, gpus);
    char message[MESSAGE_SIZE];
    if (gpus->count == 0 && is_worse(state_of(status), worst.state)) {
        worst = summary_from_json(status);
    } else if (unknown) {
        TEXT_FORMAT(message, "no GPU is called \"%s\"; `gpuvet status` lists them", unknown);
        summary_set_unknown(&worst, "no_gpus", message);
    } else if (alike.count == 0) {
        summary_set_unknown(&worst, "no_gpus", "the daemon knows no GPU; see `gpuvet doctor`");
    } else if (worst.state == STATE_HEALTHY) {
        worst = (struct summary){.state = STATE_HEALTHY, .reason = "ok"};
        TEXT_FORMAT(worst.message, "%s passed%s", phrase_plural((size_t)alike.count, "GPU").text,
                    rules->fresh ? " a fresh round" : "");
    }
    mention_failure_of_node(&worst, status);
    if (is_paused(status) && !strstr(worst.message, "paused") &&
        strcmp(worst.reason, "paused") != 0)
        TEXT_APPEND(worst.message, "; probing is paused");
    worst.may_be_hung = may_be_hung;
    worst.verdicts_lost = flag_at(status, "verdicts_lost");
    worst.simulated = flag_at(status, "simulated");
    return worst;
}

void summary_set_unknown(struct summary *summary, const char *reason, const char *message) {
    if (summary->state == STATE_FAILED) {
        TEXT_APPEND(summary->message, " (also %s)", reason);
        return;
    }
    *summary = (struct summary){.simulated = summary->simulated,
                                .may_be_hung = summary->may_be_hung,
                                .verdicts_lost = summary->verdicts_lost,
                                .broken_install = summary->broken_install};
    set_verdict(summary, STATE_UNKNOWN, reason, message);
}

static void truncate_line(char *line, size_t most) {
    if (strlen(line) <= most)
        return;
    char *end = line + most - strlen("...");
    while ((*end & 0xc0) == 0x80)
        end--;
    memcpy(end, "...", sizeof "...");
}

void summary_line(const struct summary *summary, enum consumer consumer,
                  char line[CHECK_LINE_SIZE]) {
    char others[32] = "", cause[128] = "";
    if (summary->others > 0)
        TEXT_FORMAT(others, " (and %d more)", summary->others);
    if (summary->state != STATE_HEALTHY)
        TEXT_FORMAT(cause, "%s%s%s%s: ", summary->gpu, others, *summary->gpu ? " " : "",
                    summary->reason);
    text_format(line, CHECK_LINE_SIZE, "%s: %s%s%s",
                name_of(&verdict_state_names, (int)summary->state),
                summary->simulated ? "[simulated] " : "", cause, summary->message);

    // Nagios reads what follows a bar as performance data.
    for (char *bar = line; (bar = strchr(bar, '|'));)
        *bar = '/';
    // NHC hands the line to `eval`, as root, and a driver's words may hold a name that a user
    // chose.
    for (char *at = line; consumer == CONSUMER_NHC && (at = strpbrk(at, "'\"`$\\"));)
        *at = ' ';
    if (consumer == CONSUMER_NPD)
        truncate_line(line, NPD_BYTES - strlen("\n"));
}

int summary_exit_status(const struct summary *summary, enum consumer consumer, bool strict) {
    const enum state state =
        strict && summary->state == STATE_UNKNOWN ? STATE_FAILED : summary->state;
    if (consumer == CONSUMER_NAGIOS)
        return state_exit_status(state);
    if (consumer == CONSUMER_NPD && state == STATE_UNKNOWN)
        return 2;
    // NHC has no "unknown": it lifts its drain after any check that passes.
    return state == STATE_FAILED || (consumer == CONSUMER_PROLOG && summary->may_be_hung) ||
           (consumer == CONSUMER_NHC && (summary->broken_install || summary->verdicts_lost));
}
