// A history in memory, and short ways to add entries to it and to query it.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "common/json.h"
#include "history/answer.h"
#include "history/schema.h"
#include "history/write.h"

#define ALWAYS ((struct window){0, NEVER})
#define FOR_EVER (1000000 * SECOND)
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static struct sql sql;
static int64_t clock_error; // how far the wall clock is from the times that a test gives

static int set_up(void **state) {
    (void)state;
    clock_error = 0;
    sql.result = sqlite3_open(":memory:", &sql.db);
    schema_upgrade(&sql, 0);
    return sql.result;
}

static int tear_down(void **state) {
    (void)state;
    return sql.result || sql_close(sql.db);
}

static inline struct gpu_identity card_in_slot(char card, int slot) {
    struct gpu_identity gpu = {.index = slot};
    TEXT_FORMAT(gpu.id, "0000:%02x:00.0", slot + 1);
    TEXT_SET(gpu.card, gpu.id);
    TEXT_FORMAT(gpu.uuid, "GPU-%c", card);
    return gpu;
}

static inline struct history_entry entry_for(enum entry_kind kind, const struct gpu_identity *gpu,
                                             int64_t at) {
    struct history_entry entry = {
        .kind = kind, .now = {at + clock_error, at}, .gpu_is_present = true};
    if (gpu)
        entry.gpu = *gpu;
    return entry;
}

static inline void add_and_prune(struct history_entry *entry, int64_t retention) {
    struct history_entries entries = STAILQ_HEAD_INITIALIZER(entries);
    STAILQ_INSERT_TAIL(&entries, entry, link);
    history_write(&sql, &entries, retention);
    history_entry_release(entry);
}

static inline void add(struct history_entry *entry) {
    add_and_prune(entry, FOR_EVER);
    assert_int_equal(sql.result, SQLITE_OK);
}

static inline void add_round(const struct gpu_identity *gpu, int64_t at, enum outcome outcome,
                             int64_t seed) {
    struct history_entry entry = entry_for(ENTRY_ROUND, gpu, at);
    entry.round = (struct round_entry){.outcome = outcome, .seed = seed};
    add(&entry);
}

static inline void add_event(const struct gpu_identity *gpu, int64_t at, enum event_kind kind,
                             enum reason reason, const char *message) {
    struct history_entry entry = entry_for(ENTRY_EVENT, gpu, at);
    entry.json = json_pack("{ss ss ss ss}", "kind", name_of(&event_kind_names, (int)kind), "state",
                           name_of(&verdict_state_names, (int)reason_state(reason)), "reason",
                           name_of(&verdict_reason_names, (int)reason), "message", message);
    add(&entry);
}

static inline void add_command(const struct gpu_identity *gpu, int64_t at, enum event_kind kind,
                               const char *message) {
    add_event(gpu, at, kind, REASON_OK, message);
}

// A failure that opened at `since`. It is the closing entry if `closed_by` is not NULL.
static inline void add_finding(const struct gpu_identity *gpu, int64_t at, const char *kind,
                               int64_t since, const char *closed_by) {
    struct history_entry entry = entry_for(ENTRY_FINDING, gpu, at);
    entry.json = json_pack("{s{ss ss ss so} ss ss?}", "finding", "kind", kind, "state", "failed",
                           "message", "why", "since", time_to_json(since), "event",
                           closed_by ? "closed" : "opened", "closed_by", closed_by);
    add(&entry);
}

static inline void add_driver_event(const struct gpu_identity *gpu, int64_t at, const char *name,
                                    enum severity severity) {
    struct history_entry entry = entry_for(ENTRY_DRIVER_EVENT, gpu, at);
    struct driver_event event = {.severity = severity};
    TEXT_SET(event.name, name);
    entry.json = json_pack("{so}", "driver_event", record_to_json(&driver_event_record, &event));
    add(&entry);
}

// A snapshot in which only ecc_corrected was read.
static inline void add_snapshot(const struct gpu_identity *gpu, int64_t at, int64_t errors,
                                int64_t previous_at) {
    struct history_entry entry = entry_for(ENTRY_SNAPSHOT, gpu, at);
    struct readings readings;
    record_init(&readings_record, &readings);
    readings.ecc_corrected = (double)errors;
    entry.snapshot = (struct snapshot_entry){error_counts_from_readings(&readings),
                                             previous_at == UNKNOWN ? UNKNOWN : at - previous_at};
    add(&entry);
}

static inline void add_start(int64_t at, const char *boot_id) {
    struct history_entry entry = entry_for(ENTRY_START, NULL, at);
    entry.json = json_pack("{ss}", "boot_id", boot_id);
    add(&entry);
}

// These three return one member of the answer, as a new reference.
static inline json_t *ask(const char *name, const struct history_query *query) {
    CLEANUP(freep) char *text = history_answer(&sql, query);
    assert_int_equal(sql.result, SQLITE_OK);
    json_auto_t *answer = json_loads(text, 0, NULL);
    assert_non_null(answer);
    return json_incref(json_object_get(answer, name));
}

static inline json_t *list(const char *name, const char *gpu, struct window window, int32_t limit) {
    struct history_query query = {.gpus.count = *gpu != 0, .window = window, .limit = limit};
    TEXT_SET(query.gpus.names[0], gpu);
    return ask(name, &query);
}

static inline json_t *job_list(const char *name, const char *owner) {
    struct history_query query = {.window = ALWAYS, .limit = 1000};
    TEXT_SET(query.owner, owner);
    return ask(name, &query);
}

static inline size_t count(const char *name, const char *gpu) {
    json_auto_t *entries = list(name, gpu, ALWAYS, 10000);
    return json_array_size(entries);
}

// Compares the text `key` of each entry that has one, joined by "|". Takes the reference.
static inline void assert_column(json_t *entries, const char *key, const char *expected) {
    char found[4096] = "";
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (*text_at(json_array_get(entries, i), key))
            TEXT_APPEND(found, "%s%s", *found ? "|" : "", text_at(json_array_get(entries, i), key));
    json_decref(entries);
    assert_string_equal(found, expected);
}
