#include "history/write.h"

#include <string.h>

#include "common/json.h"
#include "history/cards.h"
#include "history/job.h"
#include "history/job_checks.h"
#include "history/schema.h"

// One write deletes at most this many old rows of a table, so that queries do not wait for long.
enum { MAX_ROWS_DELETED = 5000 };

// How many ids of written changes to remember. It is far more than a restarted daemon could send
// again.
enum { MAX_IDS_KEPT = 4 * MAX_UNDELIVERED_CHANGES };

struct daemon_start {
    int64_t at; // UNKNOWN if none is on record
    char boot_id[BOOT_ID_SIZE];
};

static void write_round(struct sql *sql, int64_t gpu, int64_t at,
                        const struct history_entry *entry) {
    const struct round_entry *round = &entry->round;
    SQL_EXECUTE(sql, INSERT_ENTRY("rounds") "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?", SQL_INT(gpu),
                SQL_INT(at), SQL_INT(round->started / SECOND),
                SQL_TEXT(name_of(&level_names, (int)round->level)), SQL_COUNT(round->seed),
                SQL_TEXT(name_of(&outcome_names, (int)round->outcome)), SQL_COUNT(round->duration),
                SQL_COUNT(round->gpu_duration), SQL_COUNT(round->memory),
                SQL_COUNT(round->to_device), SQL_COUNT(round->to_host),
                SQL_NONEMPTY(round->message), SQL_TEXT(entry->failed_probes),
                SQL_TEXT(entry->evidence), SQL_COUNT(round->results_checked));
}

static void write_event(struct sql *sql, int64_t gpu, int64_t at,
                        const struct history_entry *entry) {
    const json_t *event = entry->json, *evidence = json_object_get(event, "evidence");
    json_auto_t *others = json_array();
    EACH_IN (owner, event, "holds")
        if (name_find(&event_kind_names, text_at(event, "kind")) == EVENT_HOLD &&
            !json_equal(owner, json_object_get(event, "message")))
            json_array_append(others, owner);
    SQL_EXECUTE(sql, INSERT_ENTRY("events") "?, ?, ?, ?, ?, ?", SQL_INT(gpu), SQL_INT(at),
                SQL_TEXT(text_at(event, "kind")), SQL_TEXT(text_at(event, "state")),
                SQL_TEXT(text_at(event, "reason")), SQL_TEXT(text_at(event, "message")),
                SQL_JSON(json_is_object(evidence) ? evidence : NULL),
                SQL_JSON(json_array_size(others) > 0 ? others : NULL));
}

static void write_finding(struct sql *sql, int64_t gpu, int64_t at,
                          const struct history_entry *entry) {
    json_t *finding = json_object_get(entry->json, "finding");
    json_object_set(finding, "event", json_object_get(entry->json, "event"));
    json_object_set(finding, "closed_by", json_object_get(entry->json, "closed_by"));
    SQL_EXECUTE(sql, INSERT_ENTRY("findings") "?", SQL_INT(gpu), SQL_INT(at), SQL_JSON(finding));
}

// If the GPU has too many driver events, deletes the oldest of the most frequent kind. That way a
// flood of one event cannot push out a rare one.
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

static void write_driver_event(struct sql *sql, int64_t gpu, int64_t at,
                               const struct history_entry *entry) {
    json_t *json = json_object_get(entry->json, "driver_event");
    const json_t *unreleased = gpu == NODE_KEY ? NULL : json_object_get(entry->json, "holds");
    json_object_set_new(json, "owners", job_find_owners(sql, gpu, at, unreleased));
    SQL_EXECUTE(sql, INSERT_ENTRY("driver_events") "?, ?", SQL_INT(gpu), SQL_INT(at),
                SQL_JSON(json), SQL_TEXT(text_at(json, "name")));
    limit_driver_events(sql, gpu);
}

// Adds a row only if the error counts differ from the last ones stored.
static void write_snapshot(struct sql *sql, int64_t gpu, int64_t at,
                           const struct history_entry *entry) {
    json_auto_t *counts = error_counts_to_json(&entry->snapshot.counts);
    json_auto_t *stored = cards_find_counts(sql, gpu, NEVER);
    const int64_t interval = entry->snapshot.interval;
    if (stored ? !json_equal(counts, stored) : json_object_size(counts) > 0)
        SQL_EXECUTE(sql, INSERT_ENTRY("counts") "?, ?", SQL_INT(gpu), SQL_INT(at), SQL_JSON(counts),
                    SQL_COUNT(interval == UNKNOWN ? UNKNOWN : at - interval));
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

// Records that the daemon started. A killed daemon recorded no stop, so the downtime is counted
// from the last entry of any kind.
static void write_start(struct sql *sql, int64_t gpu, int64_t at,
                        const struct history_entry *entry) {
    const struct daemon_start last = find_last_start(sql);
    const bool rebooted = last.at != UNKNOWN && !text_is(entry->json, "boot_id", last.boot_id);
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "gpuvetd " GPUVET_VERSION " started%s",
                rebooted ? ", after a reboot" : "");
    const int64_t down_since = history_clock_to_wall(sql, history_find_last_entry(sql, at));
    json_auto_t *details =
        json_pack("{so sb}", "down_since", time_to_json(down_since), "rebooted", rebooted);
    json_object_update(details, entry->json);
    change_write(sql, gpu, at, &(struct change){CHANGE_START, message, .details = details});
}

static void write_stop(struct sql *sql, int64_t gpu, int64_t at,
                       const struct history_entry *entry) {
    (void)entry;
    change_write(sql, gpu, at, &(struct change){CHANGE_STOP, .message = "gpuvetd stopped"});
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
    static const char *const tables[] = {"rounds", "events", "findings", "driver_events",
                                         "job_checks"};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        prune_table(sql, tables[i], cutoff, NODE_KEY, INT64_MAX);
    prune_table(sql, "changes", cutoff, NODE_KEY + 1, INT64_MAX);
    // Keep the record of the daemon's last start, because the next start compares boot ids with it.
    prune_table(sql, "changes", min64(cutoff, find_last_start(sql).at), NODE_KEY, NODE_KEY);

    SQL_EXECUTE(sql, "DELETE FROM written WHERE rowid <= (SELECT max(rowid) FROM written) - ?",
                SQL_INT(MAX_IDS_KEPT));

    // Keep each GPU's newest error counts from before the cutoff, since they were still its counts
    // afterwards.
    SQL_ROWS *newest = SQL_QUERY(sql,
                                 "SELECT gpu, max(at) FROM counts"
                                 " WHERE at < ? GROUP BY +gpu HAVING count(*) > 1",
                                 SQL_INT(cutoff));
    while (sql_next_row(sql, newest)) {
        const int64_t gpu = sql_column_count(newest, 0);
        prune_table(sql, "counts", sql_column_count(newest, 1), gpu, gpu);
    }
}

static void (*const writers[ENTRY_KIND_COUNT])(struct sql *, int64_t gpu, int64_t at,
                                               const struct history_entry *) = {
    [ENTRY_ROUND] = write_round,       [ENTRY_EVENT] = write_event,
    [ENTRY_FINDING] = write_finding,   [ENTRY_DRIVER_EVENT] = write_driver_event,
    [ENTRY_SNAPSHOT] = write_snapshot, [ENTRY_START] = write_start,
    [ENTRY_STOP] = write_stop,         [ENTRY_JOB_CHECKS] = job_checks_write,
};

// Records the id of a change that is being written. Returns false if the id is there already, as
// when a daemon was killed just after writing the change.
static bool note_change_id(struct sql *sql, int64_t id) {
    SQL_EXECUTE(sql, "INSERT OR IGNORE INTO written VALUES (?)", SQL_INT(id));
    return sqlite3_changes(sql->db) > 0;
}

static void write_entry(struct sql *sql, const struct history_entry *entry) {
    if (entry->change_id && !note_change_id(sql, entry->change_id))
        return;
    const int64_t at = max64(history_clock_advance(sql, entry->now) - entry->age, 0);
    const int64_t gpu = !*entry->gpu.id ? NODE_KEY
                        : entry->change_id
                            ? cards_find_key(sql, &entry->gpu)
                            : cards_update(sql, &entry->gpu, entry->gpu_is_present, at);
    writers[entry->kind](sql, gpu, at, entry);
}

void history_write(struct sql *sql, const struct history_entries *entries, int64_t retention) {
    sql_run_script(sql, "BEGIN IMMEDIATE");
    schema_upgrade(sql, schema_read_version(sql));
    // Delete old rows first, so that on a full disk the new ones can reuse their space.
    prune(sql, history_clock_advance(sql, STAILQ_FIRST(entries)->now) - retention);
    const struct history_entry *entry;
    STAILQ_FOREACH(entry, entries, link)
    write_entry(sql, entry);
    sql_run_script(sql, "COMMIT");
    if (sql->result != SQLITE_OK)
        sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
}
