#include "history/cards.h"

#include <string.h>

#include "common/json.h"
#include "history/schema.h"
#include "monitor/findings/kinds.h"
#include "monitor/phrase.h"

#define OF_CARD "gpu IN (SELECT key FROM gpus WHERE uuid = ?)"

void change_write(struct sql *sql, int64_t gpu, int64_t at, const struct change *change) {
    json_auto_t *json =
        json_pack("{ss ss ss? ss?}", "kind", name_of(&change_kind_names, (int)change->kind),
                  "message", change->message, "from", change->from, "to", change->to);
    if (!json || (change->details && json_object_update(json, change->details) < 0))
        sql_set_result(sql, SQLITE_NOMEM);
    SQL_EXECUTE(sql, INSERT_ENTRY("changes") "?", SQL_INT(gpu), SQL_INT(at), SQL_JSON(json));
}

// Returns a copy of `stored`, updated with the known fields of `gpu`. Unknown fields keep their
// stored values.
static json_t *identity_merge(json_t *stored, const struct gpu_identity *gpu) {
    json_auto_t *seen = record_to_json(&gpu_identity_record, gpu);
    json_t *merged = json_copy(stored), *value;
    const char *key;
    json_object_del(seen, "selector");
    json_object_foreach (seen, key, value)
        if (!json_is_null(value))
            json_object_set(merged, key, value);
    return merged;
}

// Records that `gpu` is now at its PCI address. Clears `in_slot` for the card that was there
// before, whose UUID is copied to `predecessor`, and for this card's row at any address it has
// moved from. Rows for other partitions of the same card share its UUID, but are left alone.
static void vacate_slots(struct sql *sql, int64_t key, const struct gpu_identity *gpu, int64_t at,
                         char predecessor[GPU_NAME_SIZE]) {
    SQL_ROWS *others = SQL_QUERY(
        sql, "SELECT key, id, uuid, identity FROM gpus WHERE in_slot AND key != ?", SQL_INT(key));
    while (sql_next_row(sql, others)) {
        const int64_t other = sql_column_count(others, 0);
        const char *uuid = sql_column_text(others, 2);
        const bool is_same_card = *uuid && strcmp(uuid, gpu->uuid) == 0;
        json_auto_t *identity = is_same_card ? sql_column_json(others, 3) : NULL;
        char message[MESSAGE_SIZE];
        struct change change = {CHANGE_CARD_OUT, message, .from = uuid};
        if (strcmp(sql_column_text(others, 1), gpu->id) == 0) {
            text_format(predecessor, GPU_NAME_SIZE, "%s", uuid);
            TEXT_FORMAT(message, "%s was replaced by %s", uuid, gpu->uuid);
            change.to = gpu->uuid;
        } else if (*text_at(identity, "card") && !text_is(identity, "card", gpu->card)) {
            TEXT_FORMAT(message, "%s moved to %s", uuid, gpu->card);
        } else {
            continue;
        }
        // Record the change only if both UUIDs are known, since otherwise it may be the same card.
        if (*uuid && *gpu->uuid)
            change_write(sql, other, at, &change);
        SQL_EXECUTE(sql, "UPDATE gpus SET in_slot = 0 WHERE key = ?", SQL_INT(other));
    }
}

static void record_card_in(struct sql *sql, int64_t key, int64_t at, const char *uuid,
                           const char *predecessor) {
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "%s %s%s", uuid, *predecessor ? "took the slot of " : "was found here",
                predecessor);
    const struct change change = {CHANGE_CARD_IN, message, *predecessor ? predecessor : NULL,
                                  .to = uuid};
    change_write(sql, key, at, &change);
}

// Records a new driver or firmware version if it differs from the one in `stored`. The name of
// `kind`, "driver" or "firmware", is also the key in `stored`.
static void record_version_change(struct sql *sql, int64_t key, int64_t at, enum change_kind kind,
                                  const json_t *stored, const char *version) {
    const char *before = text_at(stored, name_of(&change_kind_names, (int)kind));
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "from %s to %s", before, version);
    if (*before && *version && strcmp(before, version) != 0)
        change_write(sql, key, at, &(struct change){kind, message, before, .to = version});
}

int64_t cards_find_key(struct sql *sql, const struct gpu_identity *gpu) {
    SQL_EXECUTE(sql, "INSERT OR IGNORE INTO gpus (id, uuid) VALUES (?, ?)", SQL_TEXT(gpu->id),
                SQL_TEXT(gpu->uuid));
    return SQL_NUMBER(sql, "SELECT key FROM gpus WHERE id = ? AND uuid = ?", SQL_TEXT(gpu->id),
                      SQL_TEXT(gpu->uuid));
}

int64_t cards_update(struct sql *sql, const struct gpu_identity *gpu, bool is_present, int64_t at) {
    const int64_t key = cards_find_key(sql, gpu);
    SQL_ROWS *row = SQL_QUERY(
        sql, "SELECT identity, in_slot, device, smi_index FROM gpus WHERE key = ?", SQL_INT(key));
    if (!sql_next_row(sql, row))
        return UNKNOWN;
    json_auto_t *stored = sql_column_json(row, 0), *merged = identity_merge(stored, gpu);
    const bool was_in_slot = sql_column_count(row, 1) > 0;
    const bool is_unchanged = was_in_slot && strcmp(sql_column_text(row, 2), gpu->device) == 0 &&
                              sql_column_count(row, 3) == gpu->index && json_equal(stored, merged);
    if (is_present ? !is_unchanged : json_object_size(stored) == 0)
        SQL_EXECUTE(sql, "UPDATE gpus SET identity = ? WHERE key = ?", SQL_JSON(merged),
                    SQL_INT(key));
    if (!is_present || is_unchanged)
        return key;

    char predecessor[GPU_NAME_SIZE] = "";
    vacate_slots(sql, key, gpu, at, predecessor);
    if (!was_in_slot && *gpu->uuid)
        record_card_in(sql, key, at, gpu->uuid, predecessor);
    record_version_change(sql, key, at, CHANGE_DRIVER, stored, gpu->driver);
    record_version_change(sql, key, at, CHANGE_FIRMWARE, stored, gpu->firmware);
    // Take this device file and index away from any other GPU, so that a query by either finds only
    // this one.
    SQL_EXECUTE(sql,
                "UPDATE gpus SET device = NULL, smi_index = NULL"
                " WHERE device = ? OR smi_index = ?",
                SQL_NONEMPTY(gpu->device), SQL_COUNT(gpu->index));
    SQL_EXECUTE(sql, "UPDATE gpus SET in_slot = 1, device = ?, smi_index = ? WHERE key = ?",
                SQL_NONEMPTY(gpu->device), SQL_COUNT(gpu->index), SQL_INT(key));
    return key;
}

json_t *cards_find_counts(struct sql *sql, int64_t gpu, int64_t until) {
    SQL_ROWS *rows =
        SQL_QUERY(sql, "SELECT entry FROM counts WHERE gpu = ? AND at <= ?" NEWEST_FIRST,
                  SQL_INT(gpu), SQL_INT(until));
    return sql_next_row(sql, rows) ? sql_column_json(rows, 0) : NULL;
}

// Returns the card's findings (recorded problems) that were unresolved at time `at`, newest first
// and one of each kind. Those that ended only because the card left its slot are included.
static json_t *find_open_findings(struct sql *sql, const char *uuid, int64_t at) {
    json_auto_t *kinds_seen = json_object();
    json_t *open = json_array();
    SQL_ROWS *rows =
        SQL_QUERY(sql, "SELECT entry FROM findings WHERE " OF_CARD " AND at <= ?" NEWEST_FIRST,
                  SQL_TEXT(uuid), SQL_INT(at));
    while (sql_next_row(sql, rows)) {
        json_auto_t *finding = sql_column_json(rows, 0);
        const bool was_open =
            text_is(finding, "event", "opened") ||
            name_find(&close_reason_names, text_at(finding, "closed_by")) == CLOSE_OTHER_CARD;
        if (was_open && !json_object_get(kinds_seen, text_at(finding, "kind")))
            json_array_append(open, finding);
        json_object_set_new(kinds_seen, text_at(finding, "kind"), json_true());
    }
    return open;
}

// Describes the last time that the card was in the failed state before `at`, or returns false if it
// never was. This includes failures that an operator has cleared, and those in old history files.
static bool describe_last_failure(struct sql *sql, const char *uuid, int64_t at,
                                  char text[2 * MESSAGE_SIZE]) {
    SQL_ROWS *last =
        SQL_QUERY(sql,
                  "SELECT at, reason, message FROM events INDEXED BY events_of_note"
                  " WHERE " IS_NOT_HOLD " AND " OF_CARD
                  " AND at <= ? AND kind = ? AND state = ?" NEWEST_FIRST,
                  SQL_TEXT(uuid), SQL_INT(at), SQL_TEXT(name_of(&event_kind_names, EVENT_STATE)),
                  SQL_TEXT(name_of(&verdict_state_names, STATE_FAILED)));
    if (!sql_next_row(sql, last))
        return false;
    text_format(text, 2 * MESSAGE_SIZE, "%s had failed %s earlier (%s: %s)", uuid,
                phrase_span(at - sql_column_count(last, 0)).text, sql_column_text(last, 1),
                sql_column_text(last, 2));
    return true;
}

bool cards_explain_removal(struct sql *sql, const char *uuid, int64_t at,
                           char text[2 * MESSAGE_SIZE]) {
    json_auto_t *open = find_open_findings(sql, uuid, at);
    text_format(text, 2 * MESSAGE_SIZE, "%s left with no finding", uuid);
    if (json_array_size(open) == 0)
        return describe_last_failure(sql, uuid, at, text);
    // List the oldest problem first. The newest often says only that the card went missing when it
    // was removed.
    text_format(text, 2 * MESSAGE_SIZE, "%s left with", uuid);
    for (size_t i = json_array_size(open); i-- > 0;) {
        const json_t *finding = json_array_get(open, i);
        text_append(text, 2 * MESSAGE_SIZE, " %s (%s)%s", text_at(finding, "kind"),
                    text_at(finding, "message"), i > 0 ? " and" : "");
    }
    return true;
}
