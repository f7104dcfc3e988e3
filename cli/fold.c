#include "cli/fold.h"

#include "cli/document.h"
#include "monitor/clock.h"

// Entries with the same key are alike.
struct likeness {
    char key[4 * MESSAGE_SIZE];
    size_t most_shown; // and the last of those stands for the rest
    bool ends_run;     // it stands alone, and older ones start afresh
};

static struct likeness of_round(const json_t *round) {
    struct likeness likeness = {.most_shown = 1, .ends_run = !text_is(round, "outcome", "skipped")};
    TEXT_SET(likeness.key, text_at(round, "gpu"));
    return likeness;
}

static struct likeness of_event(const json_t *event) {
    const bool is_hold = text_is(event, "kind", "hold") || text_is(event, "kind", "release");
    struct likeness likeness = {.most_shown = 1, .ends_run = !is_hold};
    TEXT_FORMAT(likeness.key, "%s %s %s %s", text_at(event, "time"), text_at(event, "kind"),
                text_at(event, "reason"), text_at(event, "message"));
    // Which GPU it was matters if that one was in trouble.
    likeness.ends_run |= state_of(event) == STATE_FAILED || state_of(event) == STATE_DEGRADED;
    return likeness;
}

static struct likeness of_driver_event(const json_t *event) {
    struct likeness likeness = {.most_shown = 5};
    TEXT_FORMAT(likeness.key, "%s %s", text_at(event, "gpu"), text_at(event, "name"));
    EACH_IN (owner, event, "owners")
        TEXT_APPEND(likeness.key, " %s", json_string_value(owner));
    return likeness;
}

static json_t *fold(const json_t *history, const char *list,
                    struct likeness (*likeness_of)(const json_t *entry)) {
    json_auto_t *shown = json_object(); // for each key, its entries
    json_t *folded = json_array();
    EACH_IN (entry, history, list) {
        const struct likeness likeness = likeness_of(entry);
        if (!json_object_get(shown, likeness.key))
            json_object_set_new(shown, likeness.key, json_array());
        json_t *alike = json_object_get(shown, likeness.key);
        json_t *run = likeness.ends_run ? NULL : json_array_get(alike, likeness.most_shown - 1);
        if (!run) {
            run = json_copy(entry);
            json_object_set_new(run, "run_gpus", json_object());
            json_array_append(alike, run);
            json_array_append_new(folded, run);
        }
        json_object_set_new(run, "run", json_integer(max64(count_at(run, "run"), 0) + 1));
        json_object_set(run, "run_since", json_object_get(entry, "time"));
        json_object_set_new(json_object_get(run, "run_gpus"), text_at(entry, "gpu"), json_true());
        if (!text_is(run, "message", text_at(entry, "message")))
            json_object_set_new(run, "run_varies", json_true());
        if (likeness.ends_run)
            json_array_clear(alike);
    }
    return folded;
}

json_t *fold_history(const json_t *history) {
    json_t *folded = json_copy((json_t *)history);
    json_object_set_new(folded, "rounds", fold(history, "rounds", of_round));
    json_object_set_new(folded, "events", fold(history, "events", of_event));
    json_object_set_new(folded, "driver_events", fold(history, "driver_events", of_driver_event));
    return folded;
}
