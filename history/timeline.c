#include "history/timeline.h"

#include <ctype.h>
#include <string.h>

#include "common/json.h"
#include "history/cards.h"
#include "monitor/findings/kinds.h"
#include "monitor/phrase.h"

// How many driver events with the same GPU, name and job are listed. The last one listed says how
// many more there were.
enum { MAX_REPEATS_LISTED = 5 };

enum importance { IMPORTANCE_ROUTINE, IMPORTANCE_NOTABLE, IMPORTANCE_WARNING, IMPORTANCE_FAILURE };
DEFINE_NAMES(importance_names, "routine", "notable", "warning", "failure");

// One line of the history's timeline. docs/history.md describes the members that appear in the
// JSON.
struct timeline_item {
    int64_t at, wall;
    size_t order; // the order in which items were added, to sort those with equal times
    enum history_list list;
    enum importance importance;
    int state; // an enum state, or UNKNOWN
    int64_t count;
    bool ends_truncated_list;
    char gpu[GPU_ID_SIZE], uuid[GPU_NAME_SIZE];
    char event[16];
    char *subject, *message, *title, *note; // on the heap, and NULL if empty
    json_t *evidence;

    // Set only if the item is the start or the end of a finding (a problem with a GPU).
    int finding_kind, close_reason; // UNKNOWN if this version has no such name
    int64_t since;
    bool is_closing, is_paired;
};

static const char *const command_titles[EVENT_KIND_COUNT] = {
    [EVENT_PAUSE] = "Paused",          [EVENT_RESUME] = "Resumed",     [EVENT_CLEAR] = "Cleared",
    [EVENT_FAIL] = "Failure reported", [EVENT_BURN] = "Passed a burn",
};

static const char *const change_titles[CHANGE_KIND_COUNT] = {
    [CHANGE_CARD_IN] = "Card in",
    [CHANGE_CARD_OUT] = "Card out",
    [CHANGE_DRIVER] = "New driver",
    [CHANGE_FIRMWARE] = "New firmware",
};

static const char *close_reason_describe(enum close_reason reason) {
    // clang-format off
    switch (reason) {
    case CLOSE_CLEAR:            return "it was cleared";
    case CLOSE_REBOOT:           return "the node rebooted";
    case CLOSE_OTHER_DRIVER:     return "another driver was loaded";
    case CLOSE_DRIVER_RECOVERED: return "the driver stopped reporting it";
    case CLOSE_RETURN:           return "the GPU came back";
    case CLOSE_OTHER_CARD:       return "another card took the slot";
    case CLOSE_END_OF_STRIKES:   return "its strikes expired";
    case CLOSE_GOOD_ROUND:       return "a round no longer showed it";
    case CLOSE_TEN_GOOD_MINUTES: return "it was absent for ten minutes";
    case CLOSE_QUIET_DAY:        return "it did not recur for a day";
    case CLOSE_QUIET_WEEK:       return "it did not recur for 7 days";
    case CLOSE_REPARTITION:      return "the card was repartitioned";
    case CLOSE_FAIL_ON:          return "health.fail_on made it a failure";
    }
    // clang-format on
    return "it was closed";
}

// Frees `*text`, and replaces it with the formatted string, or with NULL if that is empty.
static void text_replace(char **text, const char *format, ...) PRINTF_LIKE(2, 3);
static void text_replace(char **text, const char *format, ...) {
    char buffer[2 * MESSAGE_SIZE];
    va_list values;
    va_start(values, format);
    text_vformat(buffer, sizeof buffer, format, values);
    va_end(values);
    free(*text);
    *text = *buffer ? strdup(buffer) : NULL;
}

static void item_release(struct timeline_item *item) {
    free(item->subject);
    free(item->message);
    free(item->title);
    free(item->note);
    json_decref(item->evidence);
}

// Sets the item's title to `name` in words, such as "Wrong result" for "wrong_result", followed by
// `suffix`.
static void item_set_title(struct timeline_item *item, const char *name, const char *suffix) {
    char words[MESSAGE_SIZE];
    TEXT_SET(words, name ?: "");
    for (char *underscore; (underscore = strchr(words, '_'));)
        *underscore = ' ';
    words[0] = (char)toupper((unsigned char)words[0]);
    text_replace(&item->title, "%s%s", words, suffix);
}

// Returns the JSON object that tracks the similar entries with that key, and creates it if there is
// none.
static json_t *timeline_find_group(struct timeline *timeline, const char *key) {
    if (!timeline->groups)
        timeline->groups = json_object();
    if (!json_object_get(timeline->groups, key))
        json_object_set_new(timeline->groups, key, json_object());
    return json_object_get(timeline->groups, key);
}

// Returns the timeline item whose index is stored in `group` under `key`, or NULL.
static struct timeline_item *group_find_item(const struct timeline *timeline, const json_t *group,
                                             const char *key) {
    return count_at(group, key) == UNKNOWN ? NULL : &timeline->items[count_at(group, key)];
}

static void group_set_count(json_t *group, const char *key, int64_t count) {
    json_object_set_new(group, key, json_integer(count));
}

// A job that reserves or releases many GPUs causes one event for each, but gets one line in the
// timeline. Returns true if that line exists already, after counting this GPU in it.
static bool hold_fold(struct timeline *timeline, const struct timeline_item *item,
                      const json_t *event) {
    char key[2 * MESSAGE_SIZE];
    TEXT_FORMAT(key, "%s %s %s", item->event, text_at(event, "reason"), text_at(event, "message"));
    // Only events of the same second are merged, so forget the groups of any other second.
    if (item->at / SECOND != timeline->hold_second)
        json_object_clear(timeline->groups);
    timeline->hold_second = item->at / SECOND;
    json_t *group = timeline_find_group(timeline, key);
    struct timeline_item *first = group_find_item(timeline, group, "first");
    if (!first)
        group_set_count(group, "first", (int64_t)item->order);
    else if (!flag_at(group, item->gpu))
        first->count++;
    json_object_set_new(group, item->gpu, json_true());
    return first;
}

// Fills in the timeline line `item` from an event. Returns false if the event was merged into an
// earlier line, so that `item` is not needed.

static bool event_describe(struct timeline *timeline, struct timeline_item *item,
                           const json_t *event) {
    const int kind = name_find(&event_kind_names, item->event);
    const int state = name_find(&verdict_state_names, text_at(event, "state"));
    if (kind == EVENT_STATE) {
        item->state = state;
        item->importance = state == STATE_FAILED ? IMPORTANCE_NOTABLE : IMPORTANCE_ROUTINE;
        TEXT_SET(item->event, text_at(event, "state"));
        text_replace(&item->subject, "%s", text_at(event, "reason"));
        if (state == STATE_HEALTHY ||
            name_find(&verdict_reason_names, text_at(event, "reason")) == REASON_STARTING)
            free(TAKE(item->message));
    } else if (kind == EVENT_HOLD || kind == EVENT_RELEASE) {
        // Do not merge the event with those of the job's other GPUs if this GPU was failed or
        // degraded, so that the timeline names it.
        if (state != STATE_FAILED && state != STATE_DEGRADED)
            return !hold_fold(timeline, item, event);
        if (kind == EVENT_HOLD)
            text_replace(&item->note, "the GPU was %s (%s) then", text_at(event, "state"),
                         text_at(event, "reason"));
    } else if (kind >= 0) {
        text_replace(&item->title, "%s", command_titles[kind]);
        if (kind == EVENT_CLEAR || kind == EVENT_FAIL || kind == EVENT_BURN)
            item->importance = IMPORTANCE_NOTABLE;
    }
    return true;
}

static bool finding_describe(struct timeline *timeline, struct timeline_item *item,
                             const json_t *finding) {
    (void)timeline;
    item->finding_kind = name_find(&finding_kind_names, text_at(finding, "kind"));
    item->close_reason = name_find(&close_reason_names, text_at(finding, "closed_by"));
    item->since = rfc3339_parse(text_at(finding, "since"));
    item->is_closing = text_is(finding, "event", "closed");
    item->state = name_find(&verdict_state_names, text_at(finding, "state"));
    item->importance = item->state == STATE_FAILED ? IMPORTANCE_FAILURE : IMPORTANCE_WARNING;
    TEXT_SET(item->event, text_at(finding, "event"));
    text_replace(&item->subject, "%s%s%s", text_at(finding, "kind"),
                 item->is_closing ? ", by " : "", text_at(finding, "closed_by"));
    item_set_title(item, text_at(finding, "kind"), *item->gpu ? "" : " of the node");
    if (!item->is_closing)
        item->evidence = json_incref(json_object_get(finding, "evidence"));
    return true;
}

// Shortens a run of identical driver events in the timeline. Only the newest few are listed, and
// only the very newest keeps the title that the status page shows. Returns true if `item` is to be
// left out.
static bool driver_event_fold(struct timeline *timeline, struct timeline_item *item) {
    char key[2 * MESSAGE_SIZE];
    TEXT_FORMAT(key, "%s %s %s", item->gpu, item->uuid, item->subject ?: "");
    json_t *group = timeline_find_group(timeline, key);
    const int64_t total = max64(count_at(group, "total"), 0) + 1;
    group_set_count(group, "total", total);
    struct timeline_item *newest = group_find_item(timeline, group, "newest");
    if (newest) {
        free(TAKE(item->title));
        text_replace(&newest->note, "the latest of %s in %s", phrase_count(total).text,
                     phrase_span(newest->at - item->at).text);
    } else {
        group_set_count(group, "newest", (int64_t)item->order);
    }
    struct timeline_item *last = group_find_item(timeline, group, "last");
    if (total == MAX_REPEATS_LISTED)
        group_set_count(group, "last", (int64_t)item->order);
    if (last)
        text_replace(&last->note, "and %s more, back to %s earlier",
                     phrase_count(last->count++).text, phrase_span(last->at - item->at).text);
    return last;
}

static bool driver_event_describe(struct timeline *timeline, struct timeline_item *item,
                                  const json_t *event) {
    const int severity = name_find(&severity_names, text_at(event, "severity"));
    item->importance = IMPORTANCE_NOTABLE;
    if (severity == SEVERITY_FATAL || severity == SEVERITY_WARNING) {
        item->state = severity == SEVERITY_FATAL ? STATE_FAILED : STATE_DEGRADED;
        item->importance = severity == SEVERITY_FATAL ? IMPORTANCE_FAILURE : IMPORTANCE_WARNING;
    }
    char during[MESSAGE_SIZE] = "";
    EACH_IN (owner, event, "owners")
        TEXT_APPEND(during, "%s %s", owner_at ? "," : " during", json_string_value(owner));
    TEXT_SET(item->event, "logged");
    text_replace(&item->subject, "%s (%s)%s", text_at(event, "name"), text_at(event, "severity"),
                 during);
    text_replace(&item->message, "%s", text_at(event, "text"));
    item_set_title(item, text_at(event, "name"), during);
    if (count_at(event, "count") > 1)
        text_replace(&item->note, "the latest of %s since boot",
                     phrase_count(count_at(event, "count")).text);
    return !driver_event_fold(timeline, item);
}

static bool change_describe(struct timeline *timeline, struct timeline_item *item,
                            const json_t *change) {
    const int kind = name_find(&change_kind_names, item->event);
    const int64_t down_since = rfc3339_parse(text_at(change, "down_since"));
    if (down_since >= 0) {
        text_replace(&item->title, "%s", flag_at(change, "rebooted") ? "Reboot" : "Restart");
        text_replace(&item->note, "nothing was recorded for %s before it",
                     phrase_span(item->wall - down_since).text);
    } else if (kind >= 0 && change_titles[kind]) {
        text_replace(&item->title, "%s", change_titles[kind]);
        item->importance = IMPORTANCE_NOTABLE;
    }
    if (kind == CHANGE_CARD_IN && *text_at(change, "from")) {
        char why[2 * MESSAGE_SIZE];
        if (cards_explain_removal(timeline->sql, text_at(change, "from"), item->at, why))
            item->importance = IMPORTANCE_WARNING;
        text_replace(&item->note, "%s", why);
    }
    return true;
}

static bool (*const describers[LIST_COUNT])(struct timeline *, struct timeline_item *,
                                            const json_t *entry) = {
    [LIST_EVENTS] = event_describe,
    [LIST_FINDINGS] = finding_describe,
    [LIST_DRIVER_EVENTS] = driver_event_describe,
    [LIST_CHANGES] = change_describe,
};

void timeline_add(struct timeline *timeline, enum history_list list, int64_t at,
                  const json_t *entry) {
    if (timeline->count == timeline->capacity) {
        const size_t capacity = 2 * timeline->capacity + 64;
        struct timeline_item *items = reallocarray(timeline->items, capacity, sizeof *items);
        if (!items) {
            sql_set_result(timeline->sql, SQLITE_NOMEM);
            return;
        }
        timeline->items = items;
        timeline->capacity = capacity;
    }
    struct timeline_item *item = &timeline->items[timeline->count];
    *item = (struct timeline_item){
        at,        count_at(entry, "unix_microseconds"), timeline->count, list, .state = UNKNOWN,
        .count = 1};
    TEXT_SET(item->gpu, text_at(entry, "gpu"));
    TEXT_SET(item->uuid, text_at(entry, "uuid"));
    TEXT_SET(item->event, text_at(entry, "kind"));
    text_replace(&item->message, "%s", text_at(entry, "message"));
    if (describers[list](timeline, item, entry))
        timeline->count++;
    else
        item_release(item);
}

void timeline_mark_truncated(struct timeline *timeline) {
    if (timeline->count > 0)
        timeline->items[timeline->count - 1].ends_truncated_list = true;
}

static void item_note_ending(struct timeline_item *item, const struct timeline_item *closing,
                             int64_t duration) {
    text_replace(&item->note, "ended after %s: %s", phrase_span(duration).text,
                 close_reason_describe((enum close_reason)closing->close_reason));
}

// Matches the end of each finding (a problem with a GPU) with its start. The line for the start
// then says how it ended, and the line for the end loses its title. With `across_slots`, a card
// matches by UUID even if its address changed in between.
static void timeline_pair_findings(struct timeline *timeline, bool across_slots) {
    struct timeline_item *end = timeline->items + timeline->count;
    for (struct timeline_item *closing = timeline->items; closing < end; closing++) {
        if (!closing->is_closing || closing->is_paired)
            continue;
        item_note_ending(closing, closing, closing->wall - closing->since);
        for (struct timeline_item *opening = closing + 1;
             opening < end && opening->list == LIST_FINDINGS; opening++) {
            if (opening->is_closing || opening->is_paired || opening->since != closing->since ||
                opening->finding_kind != closing->finding_kind ||
                strcmp(opening->uuid, closing->uuid) != 0 ||
                !(strcmp(opening->gpu, closing->gpu) == 0 || (across_slots && *closing->uuid)))
                continue;
            item_note_ending(opening, closing, closing->at - opening->at);
            opening->is_paired = closing->is_paired = true;
            free(TAKE(closing->title));
            free(TAKE(closing->note));
            closing->importance = IMPORTANCE_NOTABLE;
            break;
        }
    }
}

// The first release recorded a GPU's states, but not its findings (individual problems). So that
// its failures still stand out, give a title to each failed state from before the card's first
// finding.
static void timeline_title_old_failures(struct timeline *timeline) {
    // The time of each card's first finding, keyed by UUID or else by id. The key "" is the node.
    json_auto_t *first_finding = json_object();
    struct timeline_item *end = timeline->items + timeline->count;
    for (struct timeline_item *item = timeline->items; item < end; item++) {
        const char *card = *item->uuid ? item->uuid : item->gpu;
        const int64_t first = count_at(first_finding, card);
        if (item->list == LIST_FINDINGS && (first == UNKNOWN || item->since < first))
            group_set_count(first_finding, card, item->since);
    }
    for (struct timeline_item *item = timeline->items; item < end; item++) {
        const int64_t own = count_at(first_finding, *item->uuid ? item->uuid : item->gpu);
        const int64_t nodes = count_at(first_finding, "");
        if (item->list == LIST_EVENTS && item->state == STATE_FAILED && *item->gpu &&
            (own == UNKNOWN || item->wall < own) && (nodes == UNKNOWN || item->wall < nodes)) {
            item_set_title(item, item->subject, "");
            item->importance = IMPORTANCE_FAILURE;
        }
    }
}

static int items_compare(const void *one, const void *other) {
    const struct timeline_item *a = one, *b = other;
    if (a->at != b->at)
        return a->at < b->at ? 1 : -1;
    return (a->order > b->order) - (a->order < b->order);
}

static const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

static json_t *item_to_json(const struct timeline_item *item) {
    // clang-format off
    return json_pack("{so sI ss? ss? ss sb sI ss ss? ss ss? ss? ss? ss? sO?}",
        "time", time_to_json(item->wall),
        "unix_microseconds", (json_int_t)item->wall,
        "gpu", unless_empty(item->gpu),
        "uuid", unless_empty(item->uuid),
        "list", name_of(&history_list_names, (int)item->list),
        "older_left_out", item->ends_truncated_list,
        "count", (json_int_t)item->count,
        "importance", name_of(&importance_names, (int)item->importance),
        "state", item->state < 0 ? NULL : name_of(&verdict_state_names, item->state),
        "event", item->event,
        "subject", item->subject,
        "title", item->title,
        "message", item->message,
        "note", item->note,
        "evidence", item->evidence);
    // clang-format on
}

void timeline_write(struct timeline *timeline, FILE *out) {
    if (timeline->count == 0)
        return;
    timeline_pair_findings(timeline, false);
    timeline_pair_findings(timeline, true);
    timeline_title_old_failures(timeline);
    qsort(timeline->items, timeline->count, sizeof *timeline->items, items_compare);
    for (size_t i = 0; i < timeline->count; i++) {
        json_auto_t *json = item_to_json(&timeline->items[i]);
        fputs(i > 0 ? "," : "", out);
        if (json_dumpf(json, out, JSON_COMPACT) < 0)
            sql_set_result(timeline->sql, SQLITE_NOMEM);
    }
}

void timeline_release(struct timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++)
        item_release(&timeline->items[i]);
    free(timeline->items);
    json_decref(timeline->groups);
}
