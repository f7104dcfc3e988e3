#include "monitor/change_log.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/json.h"
#include "common/text.h"

#define LIST_START ",\"changes\":["
#define LIST_END "]}"

#define NAME(id, name, ...) name,
DEFINE_NAMES(change_type_names, CHANGE_TYPES(NAME));

static const char *const delivered_keys[FOLLOWER_COUNT] = {"history_has", "hook_has"};

static bool is_for(const struct logged_change *change, enum follower follower) {
#define FOLLOWERS(id, name, history, hook)                                                         \
    {[FOLLOWER_HISTORY] = (history), [FOLLOWER_HOOK] = (hook)},
    static const bool followers[][FOLLOWER_COUNT] = {CHANGE_TYPES(FOLLOWERS)};
    return followers[change->type][follower];
}

static bool is_undelivered(const struct change_log *log, const struct logged_change *change,
                           enum follower follower) {
    return is_for(change, follower) && change->id > log->delivered_id[follower];
}

void change_log_open(struct change_log *log, struct moment now) {
    log->is_open = true;
    log->ready_id = log->last_id = max64(log->last_id, now.wall);
}

void change_log_release(struct change_log *log) {
    while (log->first) {
        struct logged_change *change = log->first;
        log->first = change->next;
        free(change);
    }
    log->last = NULL;
}

// Appends the change as JSON text, so that it need not be formatted again each time the log is
// saved.
static int append(struct change_log *log, int64_t id, enum change_type type, const json_t *json) {
    CLEANUP(freep) char *text = json_dumps(json, JSON_COMPACT);
    struct logged_change *change = text ? malloc(sizeof *change + strlen(text) + 1) : NULL;
    if (!change)
        return -ENOMEM;
    *change = (struct logged_change){.id = id, .type = type, .revision = NEVER};
    memcpy(change->text, text, strlen(text) + 1);
    *(log->last ? &log->last->next : &log->first) = change;
    log->last = change;
    log->last_id = id;
    return 0;
}

void change_log_add(struct change_log *log, enum change_type type, json_t *members,
                    struct moment now) {
    const int64_t id = time_after(log->last_id, 1);
    json_auto_t *json = json_pack("{sI ss sI sI}", "id", (json_int_t)id, "type",
                                  name_of(&change_type_names, (int)type), "wall",
                                  (json_int_t)now.wall, "steady", (json_int_t)now.steady);
    if (json_object_update_new(json, members) == 0 && log->is_open)
        append(log, id, type, json);
}

void change_log_end_review(struct change_log *log, int64_t revision, int64_t save_deadline,
                           struct moment now) {
    for (struct logged_change *change = log->first; change; change = change->next) {
        if (change->revision == NEVER) {
            change->revision = revision;
            change->save_deadline = save_deadline;
        }
        if (now.steady >= change->save_deadline)
            log->ready_id = max64(log->ready_id, change->id);
    }
}

void change_log_mark_saved(struct change_log *log, int64_t revision) {
    for (const struct logged_change *change = log->first; change; change = change->next)
        if (change->revision <= revision)
            log->ready_id = max64(log->ready_id, change->id);
}

int64_t change_log_next_deadline(const struct change_log *log) {
    for (const struct logged_change *change = log->first; change; change = change->next)
        if (change->id > log->ready_id)
            return change->save_deadline;
    return NEVER;
}

const struct logged_change *change_log_next(const struct change_log *log, enum follower follower,
                                            int64_t after_id) {
    for (const struct logged_change *change = log->first; change && change->id <= log->ready_id;
         change = change->next)
        if (change->id > after_id && is_undelivered(log, change, follower))
            return change;
    return NULL;
}

void change_log_mark_delivered(struct change_log *log, enum follower follower, int64_t id) {
    log->delivered_id[follower] = max64(log->delivered_id[follower], id);
}

int32_t change_log_count_undelivered(const struct change_log *log, enum follower follower) {
    int32_t count = 0;
    for (const struct logged_change *change = log->first; change; change = change->next)
        count += is_undelivered(log, change, follower);
    return count;
}

int32_t change_log_trim(struct change_log *log) {
    // First count the changes that are still to be delivered, so that the second loop knows how
    // many of the oldest to drop.
    int32_t for_hook = 0, others = 0, lost = 0;
    for (const struct logged_change *change = log->first; change && change->id <= log->ready_id;
         change = change->next) {
        const bool hook_needs = is_undelivered(log, change, FOLLOWER_HOOK);
        for_hook += hook_needs;
        others += !hook_needs && is_undelivered(log, change, FOLLOWER_HISTORY);
    }
    log->last = NULL;
    for (struct logged_change **link = &log->first, *change; (change = *link);) {
        bool keep = change->id > log->ready_id;
        if (!keep && is_undelivered(log, change, FOLLOWER_HOOK)) {
            keep = for_hook - lost <= MAX_UNDELIVERED_CHANGES;
            lost += !keep;
        } else if (!keep && is_undelivered(log, change, FOLLOWER_HISTORY)) {
            keep = for_hook + others-- <= MAX_UNDELIVERED_CHANGES;
        }
        if (keep) {
            log->last = change;
            link = &change->next;
        } else {
            *link = change->next;
            free(change);
        }
    }
    return lost;
}

char *change_log_add_to_object(const struct change_log *log, char *object) {
    char head[160];
    TEXT_FORMAT(head, ",\"last_change_id\":%" PRId64, log->last_id);
    for (enum follower follower = 0; follower < FOLLOWER_COUNT; follower++)
        TEXT_APPEND(head, ",\"%s\":%" PRId64, delivered_keys[follower],
                    log->delivered_id[follower]);
    const size_t brace = strlen(object) - 1;
    size_t size = brace + strlen(head) + sizeof(LIST_START LIST_END);
    for (const struct logged_change *change = log->first; change; change = change->next)
        size += strlen(change->text) + 1;
    char *text = realloc(object, size);
    if (!text) {
        free(object);
        return NULL;
    }
    char *end = stpcpy(stpcpy(text + brace, head), LIST_START);
    for (const struct logged_change *change = log->first; change; change = change->next)
        end = stpcpy(stpcpy(end, change->text), change->next ? "," : "");
    stpcpy(end, LIST_END);
    return text;
}

int change_log_restore(struct change_log *log, const json_t *stored) {
    EACH_IN (json, stored, "changes") {
        const int type = name_find(&change_type_names, text_at(json, "type"));
        const int64_t id = count_at(json, "id");
        const int error = type < 0 || id <= log->last_id
                              ? -EBADMSG
                              : append(log, id, (enum change_type)type, json);
        if (error < 0)
            return error;
    }
    log->ready_id = log->last_id = max64(log->last_id, count_at(stored, "last_change_id"));
    for (enum follower follower = 0; follower < FOLLOWER_COUNT; follower++)
        change_log_mark_delivered(log, follower,
                                  min64(count_at(stored, delivered_keys[follower]), log->last_id));
    return 0;
}
