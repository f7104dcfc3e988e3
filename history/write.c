#include "history/write.h"

#include <string.h>

#include "common/json.h"
#include "history/cards.h"
#include "history/job.h"
#include "history/schema.h"

// One write deletes at most this many old rows of a table, so that queries do not wait for long.
enum { MAX_ROWS_DELETED = 5000 };

struct daemon_start {
    int64_t at; // UNKNOWN if none is on record
    char boot_id[BOOT_ID_SIZE];
};

static void write_round(struct sql *sql, int64_t gpu, const struct history_entry *entry) {
    const struct round_entry *round = &entry->round;
    SQL_EXECUTE(sql, INSERT_ENTRY("rounds") "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?", SQL_INT(gpu),
                SQL_INT(entry->at), SQL_INT(entry->at / SECOND),
                SQL_TEXT(name_of(&level_names, (int)round->level)), SQL_COUNT(round->seed),
                SQL_TEXT(name_of(&outcome_names, (int)round->outcome)), SQL_COUNT(round->duration),
                SQL_COUNT(round->gpu_duration), SQL_COUNT(round->memory),
                SQL_COUNT(round->to_device), SQL_COUNT(round->to_host),
                SQL_NONEMPTY(round->message), SQL_TEXT(entry->failed_probes),
                SQL_TEXT(entry->evidence), SQL_COUNT(round->results_checked));
}

static void write_event(struct sql *sql, int64_t gpu, const struct history_entry *entry) {
    const struct verdict *verdict = &entry->event.verdict;
    SQL_EXECUTE(sql, INSERT_ENTRY("events") "?, ?, ?, ?, ?, ?", SQL_INT(gpu), SQL_INT(entry->at),
                SQL_TEXT(name_of(&event_kind_names, (int)entry->event.kind)),
                SQL_TEXT(name_of(&verdict_state_names, (int)reason_state(verdict->reason))),
                SQL_TEXT(name_of(&verdict_reason_names, (int)verdict->reason)),
                SQL_TEXT(verdict->message), SQL_TEXT(entry->evidence),
                SQL_JSON(json_array_size(entry->owners) > 0 ? entry->owners : NULL));
}

static void write_finding(struct sql *sql, int64_t gpu, const struct history_entry *entry) {
    SQL_EXECUTE(sql, INSERT_ENTRY("findings") "?", SQL_INT(gpu), SQL_INT(entry->at),
                SQL_TEXT(entry->finding));
}

// Deleting from the commonest name keeps a flood of one event from pushing out a rare one.
static void limit_driver_events(struct sql *sql, int64_t gpu) {
    if (SQL_NUMBER(sql, "SELECT count(*) FROM driver_events WHERE gpu = ?", SQL_INT(gpu)) <=
        MAX_DRIVER_EVENTS_KEPT)
        return;
    SQL_ROWS *commonest = SQL_QUERY(sql,
                                    "SELECT min(at), tie FROM driver_events WHERE gpu = ?"
                                    " GROUP BY name ORDER BY count(*) DESC LIMIT 1",
                                    SQL_INT(gpu));
    if (sql_next_row(sql, commonest))
        SQL_EXECUTE(sql, "DELETE FROM driver_events WHERE gpu = ? AND at = ? AND tie = ?",
                    SQL_INT(gpu), SQL_INT(sql_column_count(commonest, 0)),
                    SQL_INT(sql_column_count(commonest, 1)));
}

static void write_driver_event(struct sql *sql, int64_t gpu, const struct history_entry *entry) {
    json_auto_t *json = record_to_json(&driver_event_record, &entry->driver_event);
    if (json_object_set_new(json, "owners", job_find_owners(sql, gpu, entry->at, entry->owners)))
        sql_set_result(sql, SQLITE_NOMEM);
    SQL_EXECUTE(sql, INSERT_ENTRY("driver_events") "?, ?", SQL_INT(gpu), SQL_INT(entry->at),
                SQL_JSON(json), SQL_TEXT(entry->driver_event.name));
    limit_driver_events(sql, gpu);
}

// Adds a row only if the error counts differ from the last ones stored.
static void write_snapshot(struct sql *sql, int64_t gpu, const struct history_entry *entry) {
    json_auto_t *counts = error_counts_to_json(&entry->snapshot.counts);
    json_auto_t *stored = cards_find_counts(sql, gpu, NEVER);
    if (stored ? !json_equal(counts, stored) : json_object_size(counts) > 0)
        SQL_EXECUTE(sql, INSERT_ENTRY("counts") "?, ?", SQL_INT(gpu), SQL_INT(entry->at),
                    SQL_JSON(counts), SQL_COUNT(entry->snapshot.previous_at));
}

static struct daemon_start find_last_start(struct sql *sql) {
    struct daemon_start start = {.at = UNKNOWN};
    SQL_ROWS *rows = SQL_QUERY(sql, "SELECT at, entry FROM changes WHERE gpu = ?" NEWEST_FIRST,
                               SQL_INT(NODE_KEY));
    while (start.at == UNKNOWN && sql_next_row(sql, rows)) {
        json_auto_t *change = sql_column_json(rows, 1);
        if (name_find(&change_kind_names, text_at(change, "kind")) == CHANGE_START)
            start.at = sql_column_count(rows, 0);
        TEXT_SET(start.boot_id, text_at(change, "boot_id"));
    }
    return start;
}

// Leaves out driver events, which are dated by the driver and not by a running daemon.
static int64_t find_last_entry_time(struct sql *sql, int64_t until) {
    static const char *const tables[] = {"rounds", "events", "changes", "findings", "counts"};
    int64_t last = UNKNOWN;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        char text[64];
        TEXT_FORMAT(text, "SELECT max(at) FROM %s WHERE at <= ?", tables[i]);
        last = max64(last, SQL_NUMBER(sql, text, SQL_INT(until)));
    }
    return last;
}

// A daemon that was killed wrote no stop, so the downtime is counted from the last entry.
static void write_start(struct sql *sql, int64_t gpu, const struct history_entry *entry) {
    const struct daemon_start last = find_last_start(sql);
    const bool rebooted = last.at != UNKNOWN && strcmp(last.boot_id, entry->boot_id) != 0;
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "gpuvetd " GPUVET_VERSION " started%s",
                rebooted ? ", after a reboot" : "");
    json_auto_t *details =
        json_pack("{so sb ss}", "down_since", time_to_json(find_last_entry_time(sql, entry->at)),
                  "rebooted", rebooted, "boot_id", entry->boot_id);
    change_write(sql, gpu, entry->at, &(struct change){CHANGE_START, message, .details = details});
}

static void write_stop(struct sql *sql, int64_t gpu, const struct history_entry *entry) {
    change_write(sql, gpu, entry->at, &(struct change){CHANGE_STOP, .message = "gpuvetd stopped"});
}

// Deletes the oldest rows before `cutoff` whose GPU keys are in the given range.
static void prune_table(struct sql *sql, const char *table, int64_t cutoff, int64_t first_gpu,
                        int64_t last_gpu) {
    char text[256];
    // The plus sign makes SQLite search by time and not by GPU.
    TEXT_FORMAT(text,
                "DELETE FROM %s WHERE (gpu, at, tie) IN (SELECT gpu, at, tie FROM %s"
                " WHERE at < ? AND +gpu BETWEEN ? AND ? ORDER BY at LIMIT ?)",
                table, table);
    SQL_EXECUTE(sql, text, SQL_INT(cutoff), SQL_INT(first_gpu), SQL_INT(last_gpu),
                SQL_INT(MAX_ROWS_DELETED));
}

static void prune(struct sql *sql, int64_t cutoff) {
    static const char *const tables[] = {"rounds", "events", "findings", "driver_events"};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        prune_table(sql, tables[i], cutoff, NODE_KEY, INT64_MAX);
    prune_table(sql, "changes", cutoff, NODE_KEY + 1, INT64_MAX);
    // The last start stays, since the next one compares boot ids with it.
    prune_table(sql, "changes", min64(cutoff, find_last_start(sql).at), NODE_KEY, NODE_KEY);

    // Each GPU's newest counts before the cutoff stay, since they still applied after it.
    SQL_ROWS *newest = SQL_QUERY(sql,
                                 "SELECT gpu, max(at) FROM counts INDEXED BY counts_by_time"
                                 " WHERE at < ? GROUP BY gpu HAVING count(*) > 1",
                                 SQL_INT(cutoff));
    while (sql_next_row(sql, newest)) {
        const int64_t gpu = sql_column_count(newest, 0);
        prune_table(sql, "counts", sql_column_count(newest, 1), gpu, gpu);
    }
}

static void (*const writers[ENTRY_KIND_COUNT])(struct sql *, int64_t gpu,
                                               const struct history_entry *) = {
    [ENTRY_ROUND] = write_round,       [ENTRY_EVENT] = write_event,
    [ENTRY_FINDING] = write_finding,   [ENTRY_DRIVER_EVENT] = write_driver_event,
    [ENTRY_SNAPSHOT] = write_snapshot, [ENTRY_START] = write_start,
    [ENTRY_STOP] = write_stop,
};

void history_write(struct sql *sql, const struct history_entries *entries, int64_t retention) {
    sql_run_script(sql, "BEGIN IMMEDIATE");
    // Old rows go first, so that the new ones can reuse their pages on a full disk.
    prune(sql, STAILQ_FIRST(entries)->at - retention);
    const struct history_entry *entry;
    STAILQ_FOREACH(entry, entries, link) {
        const int64_t gpu = *entry->gpu.id
                                ? cards_update(sql, &entry->gpu, entry->gpu_is_present, entry->at)
                                : NODE_KEY;
        writers[entry->kind](sql, gpu, entry);
    }
    sql_run_script(sql, "COMMIT");
    if (sql->result != SQLITE_OK)
        sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
}
