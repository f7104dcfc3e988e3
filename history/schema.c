#include "history/schema.h"

// The first version of the schema. Times are in µs and bandwidths in bytes a second, as integers,
// which SQLite stores compactly. A row of `gpus` is one card at one PCI address. Other rows are
// ordered by `gpu`, a key of `gpus` or NODE_KEY, so that one GPU's history takes few reads. `tie`
// orders rows that have the same time.
static const char first_format[] =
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
    "PRAGMA user_version = 1";

// Creates a table whose rows are stored as JSON text. That takes more space, so it is used only for
// rare entries.
#define JSON_TABLE(name, more)                                                                     \
    "CREATE TABLE " name " (gpu INTEGER, at INTEGER, tie INTEGER, entry TEXT, " more               \
    "  PRIMARY KEY (gpu, at, tie)) WITHOUT ROWID;"                                                 \
    "CREATE INDEX " name "_by_time ON " name " (at, tie);"

// Upgrades the schema to version 2. `in_slot` marks the card that was last seen at an address.
// `counts` gets a row when a GPU's error counts change, at some time between `unchanged_at` and
// `at`. When a job reserves a GPU, the event's `owners` lists the other jobs that had it.
// clang-format off
static const char second_format[] =
    "ALTER TABLE gpus ADD identity TEXT NOT NULL DEFAULT '{}';"
    "ALTER TABLE gpus ADD in_slot INTEGER NOT NULL DEFAULT 0;"
    "UPDATE gpus SET in_slot = key = (SELECT key FROM gpus AS rival WHERE rival.id = gpus.id"
    "  ORDER BY (SELECT max(at) FROM rounds WHERE gpu = rival.key) DESC LIMIT 1);"
    "ALTER TABLE rounds ADD results_checked INTEGER;"
    "ALTER TABLE events ADD owners TEXT;"
    JSON_TABLE("findings", "")
    JSON_TABLE("driver_events", "name TEXT,")
    JSON_TABLE("changes", "")
    JSON_TABLE("counts", "unchanged_at INTEGER,")
    "CREATE INDEX events_by_owner ON events (message, at) WHERE " IS_HOLD ";"
    "CREATE INDEX events_of_note ON events (at, tie) WHERE " IS_NOT_HOLD ";"
    "CREATE INDEX rounds_of_note ON rounds (at, tie) WHERE " IS_BAD_ROUND ";"
    "PRAGMA user_version = 2";
// clang-format on

// Rows are dated by `at`, the history's own time, which does not jump when the wall clock is set.
// `clock` has a row for each period between such jumps: from `since` to `until`, `at` is the
// monotonic time plus `base`, and the wall clock showed `at` plus `skew`. `written` has the ids of
// the latest changes, so that none is written twice after a crash. A row of `job_checks` is updated
// as a job reports, and is found by `began`, the monotonic time of its first report.
#define CLOCK_TABLE                                                                                \
    "TABLE clock (since INTEGER PRIMARY KEY, skew INTEGER, base INTEGER, until INTEGER)"
// clang-format off
static const char third_format[] =
    "CREATE " CLOCK_TABLE ";"
    "CREATE TABLE written (id INTEGER UNIQUE);"
    JSON_TABLE("job_checks", "began INTEGER,")
    "PRAGMA user_version = 3";
// clang-format on

static const char *const migrations[HISTORY_VERSION] = {first_format, second_format, third_format};

int64_t schema_read_version(struct sql *sql) {
    const int64_t version = SQL_NUMBER(sql, "PRAGMA user_version");
    // A database that has tables but no version number belongs to some other program.
    if (version < 0 || (version == 0 && SQL_NUMBER(sql, "SELECT count(*) FROM sqlite_master") > 0))
        sql_set_result(sql, SQLITE_NOTADB);
    return version;
}

void schema_upgrade(struct sql *sql, int64_t version) {
    for (; version < HISTORY_VERSION && sql->result == SQLITE_OK; version++)
        sql_run_script(sql, migrations[version]);
}

// Replaces `db` with a copy in memory.
static int database_copy_to_memory(sqlite3 **db) {
    CLEANUP(sql_closep) sqlite3 *original = *db;
    const int result = sqlite3_open(":memory:", db);
    sqlite3_backup *copy =
        result == SQLITE_OK ? sqlite3_backup_init(*db, "main", original, "main") : NULL;
    if (!copy)
        return SQLITE_NOMEM;
    sqlite3_backup_step(copy, -1);
    return sqlite3_backup_finish(copy);
}

void schema_adapt_for_reading(struct sql *sql, int64_t version) {
    if (version < 2 && sql->result == SQLITE_OK)
        sql->result = database_copy_to_memory(&sql->db);
    // A sandbox may offer nowhere for temporary files.
    sql_run_script(sql, "PRAGMA temp_store = MEMORY");
    // A file with schema version 2 lacks only these two tables for a query. Empty temporary ones
    // avoid copying a large file to upgrade it.
    if (version == 2)
        sql_run_script(sql, "CREATE TEMP " CLOCK_TABLE
                            "; CREATE TEMP TABLE job_checks (gpu, at, entry)");
    else
        schema_upgrade(sql, version);
}
