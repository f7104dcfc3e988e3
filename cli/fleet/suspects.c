#include "cli/fleet/suspects.h"

#include <inttypes.h>
#include <string.h>

#include "cli/document.h"
#include "cli/fleet/brief.h"
#include "cli/history_view.h"
#include "monitor/node.h"

// A scale, strongest first.
enum sign {
    SIGN_WRONG_RESULT,
    SIGN_FAILURE,
    SIGN_FAILED_NOW, // though nothing showed at the time
    SIGN_WARNING,
    SIGN_ERRORS,
    SIGN_UNCHECKED,
};

DEFINE_NAMES(sign_names, "wrong_result", "failure", "failed_now", "warning", "errors", "unchecked");

struct search {
    const json_t *node;
    json_t *found; // the strongest suspect entry for each card in each slot
};

// Unlike the order of strings, this puts an entry without a time last.
static int compare_times(const char *one, const char *other) {
    return *one && *other ? strcmp(one, other) : !*one - !*other;
}

int suspects_compare(const json_t *one, const json_t *other) {
    return name_find(&sign_names, text_at(one, "sign")) -
                   name_find(&sign_names, text_at(other, "sign"))
               ?: compare_times(text_at(one, "time"), text_at(other, "time"));
}

// The card that a history's entry is about, if the node still has it. It may have moved.
static const json_t *find_gpu(const json_t *node, const json_t *entry) {
    const json_t *moved = NULL;
    EACH_IN (gpu, node, "gpus") {
        if (!text_is(gpu, "uuid", text_at(entry, "uuid")))
            continue;
        if (text_is(gpu, "id", text_at(entry, "gpu")))
            return gpu;
        moved = *text_at(gpu, "uuid") ? gpu : NULL;
    }
    return moved;
}

// `entry` names the GPU. `time` may be empty.
static void add_sign(struct search *search, const json_t *entry, enum sign sign, const char *time,
                     const char *message) {
    json_auto_t *suspect = brief_name_gpu(search->node, find_gpu(search->node, entry));
    json_object_update_new(suspect,
                           json_pack("{so so ss so so}", "gpu", brief_text(text_at(entry, "gpu")),
                                     "uuid", brief_text(text_at(entry, "uuid")), "sign",
                                     name_of(&sign_names, (int)sign), "time", brief_text(time),
                                     "message", brief_text(message)));
    char key[MESSAGE_SIZE];
    TEXT_FORMAT(key, "%s %s", text_at(entry, "gpu"), text_at(entry, "uuid"));
    const json_t *before = json_object_get(search->found, key);
    if (before ? suspects_compare(suspect, before) < 0
               : json_object_size(search->found) < MAX_KNOWN_GPUS)
        json_object_set(search->found, key, suspect);
}

static void add_round(struct search *search, const json_t *entry, const json_t *round,
                      const char *when) {
    const bool wrong = text_is(round, "outcome", "fail");
    if (!wrong && !text_is(round, "outcome", "timeout") && !text_is(round, "outcome", "error"))
        return;
    char detail[MESSAGE_SIZE], message[2 * MESSAGE_SIZE];
    describe_round(round, detail);
    TEXT_FORMAT(message, "a round%s did not pass: %s", when, detail);
    add_sign(search, entry, wrong ? SIGN_WRONG_RESULT : SIGN_WARNING, text_at(round, "time"),
             message);
}

static void add_finding(struct search *search, const json_t *finding) {
    if (!text_is(finding, "event", "opened"))
        return;
    const bool wrong =
        text_is(finding, "kind", "wrong_result") || text_is(finding, "kind", "job_wrong_result");
    const enum sign otherwise = state_of(finding) == STATE_FAILED ? SIGN_FAILURE : SIGN_WARNING;
    add_sign(search, finding, wrong ? SIGN_WRONG_RESULT : otherwise, text_at(finding, "time"),
             text_at(finding, "message"));
}

// Even an event that is blamed on the job tells on which GPU the job went wrong.
static void add_driver_event(struct search *search, const json_t *event, bool for_a_job) {
    const bool is_routine = text_is(event, "severity", "application");
    const enum sign otherwise = text_is(event, "severity", "fatal") ? SIGN_FAILURE : SIGN_WARNING;
    char message[2 * MESSAGE_SIZE];
    TEXT_FORMAT(message, "the driver logged %s: %s", text_at(event, "name"),
                text_at(event, "text"));
    if (for_a_job || !is_routine)
        add_sign(search, event, is_routine ? SIGN_ERRORS : otherwise, text_at(event, "time"),
                 message);
}

static void add_error_counts(struct search *search, const json_t *hold) {
    char message[MESSAGE_SIZE] = "";
    const char *name;
    json_t *after;
    json_object_foreach (json_object_get(hold, "counts_after"), name, after) {
        const int64_t before = count_at(json_object_get(hold, "counts_before"), name);
        if (before >= 0 && json_integer_value(after) > before)
            TEXT_APPEND(message, "%s%s went from %" PRId64 " to %" PRId64, *message ? ", " : "",
                        name, before, (int64_t)json_integer_value(after));
    }
    if (*message)
        add_sign(search, hold, SIGN_ERRORS, text_at(hold, "until"), message);
}

static void add_hold(struct search *search, const json_t *hold) {
    const json_t *after = json_object_get(hold, "round_after"), *gpu = find_gpu(search->node, hold);
    add_round(search, hold, json_object_get(hold, "round_before"), " before the job");
    add_round(search, hold, after, " after the job");
    add_error_counts(search, hold);
    // The finding is not in the story if an earlier job had opened it.
    if (count_at(json_object_get(hold, "job_checks"), "wrong") > 0)
        add_sign(search, hold, SIGN_WRONG_RESULT, "", "the job's own check found a wrong result");

    char message[2 * MESSAGE_SIZE];
    TEXT_FORMAT(message, "it is %s now: %s", text_at(gpu, "state"), text_at(gpu, "message"));
    if (state_of(gpu) == STATE_FAILED)
        add_sign(search, hold, SIGN_FAILED_NOW, "", message);
    else if (state_of(gpu) == STATE_DEGRADED)
        add_sign(search, hold, SIGN_WARNING, "", message);
    else if (!json_is_object(after))
        add_sign(search, hold, SIGN_UNCHECKED, "", "no round has run on it since the job began");
}

void suspects_add_node(json_t *suspects, const json_t *node, const json_t *history) {
    json_auto_t *found = json_object();
    struct search search = {.node = node, .found = found};
    EACH_IN (finding, history, "findings")
        add_finding(&search, finding);
    EACH_IN (hold, history, "holds")
        add_hold(&search, hold);
    EACH_IN (round, history, "rounds")
        add_round(&search, round, round, "");
    EACH_IN (event, history, "driver_events")
        add_driver_event(&search, event, length_at(history, "holds") > 0);

    const char *key;
    json_t *suspect;
    json_object_foreach (found, key, suspect)
        json_array_append(suspects, suspect);
}
