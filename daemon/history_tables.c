#include "daemon/history_tables.h"

#include <stdio.h>
#include <string.h>

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

// Times and durations are in µs and bandwidths in bytes a second: SQLite packs integers tightly.
// A GPU's row is one card at one address, with the other names that it had when last seen.
// Entries lie together by GPU, so that one GPU's month is few reads. `gpu` is 0 for the whole node,
// and `tie` orders entries of the same time.
static const char schema[] =
    "PRAGMA auto_vacuum = FULL;"
    "BEGIN;"
    "CREATE TABLE gpus (key INTEGER PRIMARY KEY, id TEXT NOT NULL, uuid TEXT NOT NULL,"
    "  device TEXT, smi_index INTEGER, UNIQUE (id, uuid));"
    "CREATE TABLE rounds (gpu INTEGER, at INTEGER, tie INTEGER, started INTEGER,"
    "  level TEXT, seed INTEGER, outcome TEXT, duration INTEGER, gpu_duration INTEGER,"
    "  memory INTEGER, to_device INTEGER, to_host INTEGER,"
    "  message TEXT, failed_probes TEXT, evidence TEXT, PRIMARY KEY (gpu, at, tie)) WITHOUT ROWID;"
    "CREATE TABLE events (gpu INTEGER, at INTEGER, tie INTEGER, kind TEXT, state TEXT, reason TEXT,"
    "  message TEXT, evidence TEXT, PRIMARY KEY (gpu, at, tie)) WITHOUT ROWID;"
    "CREATE INDEX rounds_by_time ON rounds (at, tie);"
    "CREATE INDEX events_by_time ON events (at, tie);"
    "PRAGMA user_version = 1;"
    "COMMIT";

// Each statement that writes is given a time as ?1 and an entry's JSON as ?2.
#define GET(path) "json_extract(?2, '$." path "')"
#define WHOLE(value) "CAST(round(" value ") AS INTEGER)"
#define THIS_GPU "(id = " GET("gpu.id") " AND uuid = " GET("gpu.uuid") ")"
#define KEY(table)                                                                                 \
    "ifnull((SELECT key FROM gpus WHERE " THIS_GPU "), 0), ?1,"                                    \
    "(SELECT ifnull(max(tie) + 1, 0) FROM " table " WHERE at = ?1)"
// A bounded bite, so that a shortened retention does not keep queries waiting.
#define PRUNE(table)                                                                               \
    "DELETE FROM " table " WHERE (gpu, at, tie) IN"                                                \
    "  (SELECT gpu, at, tie FROM " table " WHERE at < ?1 ORDER BY at LIMIT 5000);"
#define TIME(seconds) "strftime('%Y-%m-%dT%H:%M:%SZ', " seconds ", 'unixepoch')"

// clang-format off
#define NOTE_GPU                                                                                   \
    "UPDATE gpus SET device = NULL, smi_index = NULL WHERE NOT " THIS_GPU                          \
    "  AND (device = " GET("gpu.device") " OR smi_index = " GET("gpu.index") ");"                  \
    "INSERT INTO gpus (id, uuid, device, smi_index)"                                               \
    "  SELECT " GET("gpu.id") "," GET("gpu.uuid") "," GET("gpu.device") "," GET("gpu.index")       \
    "  WHERE " GET("gpu") " IS NOT NULL ON CONFLICT (id, uuid)"                                    \
    "  DO UPDATE SET device = excluded.device, smi_index = excluded.smi_index;"

static const char add_round[] = NOTE_GPU
    "INSERT INTO rounds VALUES (" KEY("rounds") ", strftime('%s', " GET("round.started") "),"
    GET("round.level") "," GET("round.seed") "," GET("round.outcome") ","
    WHOLE(GET("round.seconds") " * 1e6") "," WHOLE(GET("gpu_seconds") " * 1e6") ","
    WHOLE(GET("round.bandwidths.memory")) "," WHOLE(GET("round.bandwidths.to_device")) ","
    WHOLE(GET("round.bandwidths.to_host")) ","
    GET("round.message") ", nullif(" GET("failed_probes") ", '[]')," GET("evidence") ")";

static const char add_event[] = NOTE_GPU
    "INSERT INTO events VALUES (" KEY("events") "," GET("event.kind") "," GET("event.state") ","
    GET("event.reason") "," GET("event.message") "," GET("event.evidence") ")";

static const char prune[] = PRUNE("rounds") PRUNE("events");

#define WHEN_AND_WHERE "'time', " TIME("at / 1000000") ", 'gpu', id, 'uuid', nullif(uuid, ''),"

static const char round_json[] = WHEN_AND_WHERE
    "'started', " TIME("started") ", 'level', level, 'seed', seed, 'outcome', outcome,"
    "'seconds', duration / 1e6, 'gpu_seconds', gpu_duration / 1e6, 'message', message,"
    "'bandwidths', json_object('memory', memory, 'to_device', to_device, 'to_host', to_host),"
    "'failed_probes', json(ifnull(failed_probes, '[]')), 'evidence', json(evidence)";

static const char event_json[] = WHEN_AND_WHERE
    "'kind', kind, 'state', state, 'reason', reason, 'message', message,"
    "'evidence', json(evidence)";
// clang-format on

// Takes `json`, and adds the GPU to it.
static struct history_entry *entry_new(const struct gpu_identity *gpu, int64_t at, json_t *json) {
    json_auto_t *owned = json;
    if (gpu)
        json_object_set_new(owned, "gpu",
                            json_pack("{s:s, s:s, s:s?, s:o?}", "id", gpu->id, "uuid", gpu->uuid,
                                      "device", gpu->device[0] ? gpu->device : NULL, "index",
                                      gpu->index == UNKNOWN ? NULL : json_integer(gpu->index)));
    CLEANUP(freep) char *text = json_dumps(owned, JSON_COMPACT | JSON_REAL_PRECISION(15));
    struct history_entry *entry = text ? malloc(sizeof *entry) : NULL;
    if (entry)
        *entry = (struct history_entry){
            .is_event = json_object_get(owned, "event") != NULL, .at = at, .json = TAKE(text)};
    return entry;
}

static bool probe_failed(const json_t *probe) {
    const char *text = json_string_value(json_object_get(probe, "result"));
    const int result = text ? name_find(&probe_result_names, text) : -1;
    return result == RESULT_FAIL || result == RESULT_TIMEOUT || result == RESULT_ERROR;
}

struct history_entry *history_entry_of_round(const struct gpu_identity *gpu, int64_t at,
                                             const json_t *round, const json_t *evidence) {
    json_t *failed = json_array();
    double gpu_seconds = 0;
    size_t i;
    json_t *probe;
    json_array_foreach (json_object_get(round, "probes"), i, probe) {
        gpu_seconds += json_number_value(json_object_get(probe, "gpu_seconds"));
        if (probe_failed(probe))
            json_array_append(failed, probe);
    }
    json_t *summary = json_copy((json_t *)round);
    json_object_del(summary, "probes");
    json_object_del(summary, "units");
    return entry_new(gpu, at,
                     json_pack("{s:o, s:o, s:o?, s:O?}", "round", summary, "failed_probes", failed,
                               "gpu_seconds", gpu_seconds > 0 ? json_real(gpu_seconds) : NULL,
                               "evidence", evidence));
}

struct history_entry *history_entry_of_event(const struct gpu_identity *gpu, int64_t at,
                                             const json_t *event) {
    return entry_new(gpu, at, json_pack("{s:O}", "event", event));
}

void history_entry_free(struct history_entry *entry) {
    free(entry->json);
    free(entry);
}

static int execute(sqlite3 *db, const char *statements, int64_t time, const char *json) {
    while (*statements) {
        CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
        int result = sqlite3_prepare_v2(db, statements, -1, &statement, &statements);
        if (result != SQLITE_OK)
            return result;
        // A statement that lacks a parameter refuses it, which does no harm.
        sqlite3_bind_int64(statement, 1, time);
        sqlite3_bind_text(statement, 2, json, -1, SQLITE_STATIC);
        result = sqlite3_step(statement);
        if (result != SQLITE_DONE)
            return result;
    }
    return SQLITE_OK;
}

static int read_number(sqlite3 *db, const char *sql, int *number) {
    CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_step(statement);
    if (result != SQLITE_ROW)
        return result;
    *number = sqlite3_column_int(statement, 0);
    return SQLITE_OK;
}

int history_tables_prepare(sqlite3 *db, int *version) {
    int result = read_number(db, "PRAGMA user_version", version);
    if (result != SQLITE_OK || *version >= HISTORY_VERSION)
        return result;
    int tables = 0;
    result = read_number(db, "SELECT count(*) FROM sqlite_master", &tables);
    if (result != SQLITE_OK)
        return result;
    return tables > 0 ? SQLITE_NOTADB : sqlite3_exec(db, schema, NULL, NULL, NULL);
}

int history_tables_add(sqlite3 *db, const struct history_entries *entries, int64_t retention) {
    int result = execute(db, "BEGIN IMMEDIATE", 0, NULL);
    // Old rows go first, so that the new ones can have their pages.
    if (result == SQLITE_OK)
        result = execute(db, prune, STAILQ_FIRST(entries)->at - retention, NULL);
    for (const struct history_entry *entry = STAILQ_FIRST(entries); entry && result == SQLITE_OK;
         entry = STAILQ_NEXT(entry, link))
        result = execute(db, entry->is_event ? add_event : add_round, entry->at, entry->json);
    return result == SQLITE_OK ? execute(db, "COMMIT", 0, NULL) : result;
}

static const char *text_of(sqlite3_value *value) {
    const char *text = (const char *)sqlite3_value_text(value);
    return text ? text : "";
}

// In SQL, is_named(name, id, uuid, device, smi_index).
static void is_named(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    struct gpu_identity gpu = {.index = UNKNOWN};
    TEXT_SET(gpu.id, text_of(values[1]));
    TEXT_SET(gpu.uuid, text_of(values[2]));
    TEXT_SET(gpu.device, text_of(values[3]));
    if (sqlite3_value_type(values[4]) != SQLITE_NULL)
        gpu.index = sqlite3_value_int(values[4]);
    sqlite3_result_int(context, gpu_name_matches(text_of(values[0]), &gpu));
}

#define NAMED_GPU "SELECT key FROM gpus WHERE is_named(?3, id, uuid, device, smi_index)"

struct listing {
    const char *table;
    const char *json;
    const char *of_gpu; // which rows a query for one GPU gets
};

static const struct listing rounds = {"rounds", round_json, "gpu IN (" NAMED_GPU ")"};
static const struct listing events = {"events", event_json,
                                      "gpu IN (" NAMED_GPU " UNION SELECT 0)"};

static int select_rows(sqlite3 *db, const struct listing *listing,
                       const struct history_query *query, sqlite3_stmt **statement) {
    // The limit is on the inner query, so that only the rows to be sent are rendered.
    char sql[2048];
    TEXT_FORMAT(sql,
                "SELECT json_object(%s) FROM (SELECT * FROM %s WHERE at >= ?1 AND %s"
                "  ORDER BY at DESC, tie DESC LIMIT ?2)"
                "LEFT JOIN gpus ON key = gpu ORDER BY at DESC, tie DESC",
                listing->json, listing->table, query->gpu[0] ? listing->of_gpu : "1");
    const int result = sqlite3_prepare_v2(db, sql, -1, statement, NULL);
    if (result != SQLITE_OK)
        return result;
    sqlite3_bind_int64(*statement, 1, query->since);
    sqlite3_bind_int(*statement, 2, query->limit + 1);
    sqlite3_bind_text(*statement, 3, query->gpu, -1, SQLITE_STATIC);
    return SQLITE_OK;
}

static int write_rows(sqlite3 *db, const struct listing *listing, const struct history_query *query,
                      FILE *out, bool *truncated) {
    CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
    int result = select_rows(db, listing, query, &statement);
    if (result != SQLITE_OK)
        return result;
    for (int32_t row = 0; (result = sqlite3_step(statement)) == SQLITE_ROW; row++) {
        const unsigned char *json = sqlite3_column_text(statement, 0);
        if (!json)
            return SQLITE_NOMEM;
        if (row < query->limit)
            fprintf(out, "%s%s", row ? "," : "", json);
        else
            *truncated = true;
    }
    return result == SQLITE_DONE ? SQLITE_OK : result;
}

int history_tables_query(sqlite3 *db, const struct history_query *query, char **answer) {
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return SQLITE_NOMEM;
    bool truncated = false;
    int result =
        sqlite3_create_function(db, "is_named", 5, SQLITE_UTF8, NULL, is_named, NULL, NULL);
    fputs("{\"rounds\":[", out);
    if (result == SQLITE_OK && !query->skip_rounds)
        result = write_rows(db, &rounds, query, out, &truncated);
    fputs("],\"events\":[", out);
    if (result == SQLITE_OK && !query->skip_events)
        result = write_rows(db, &events, query, out, &truncated);
    fprintf(out, "],\"truncated\":%s}", truncated ? "true" : "false");

    const bool failed = ferror(out);
    if (fclose(out) != 0 || failed)
        return SQLITE_NOMEM;
    if (result == SQLITE_OK)
        *answer = TAKE(text);
    return result;
}
