#include "history/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "history/answer.h"
#include "history/schema.h"
#include "history/write.h"

enum { LOCK_WAIT_MS = 1000 };

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)

// What to do with the open file: nothing, add `entries`, or answer `query`.
struct file_task {
    const struct history_entries *entries;
    int64_t retention;
    const struct history_query *query;
    char **answer;
};

// Replaces `db` with a copy in memory, which can be migrated without changing the file.
static int database_copy_to_memory(sqlite3 **db) {
    CLEANUP(sqlite3_closep) sqlite3 *original = *db;
    const int result = sqlite3_open(":memory:", db);
    sqlite3_backup *copy =
        result == SQLITE_OK ? sqlite3_backup_init(*db, "main", original, "main") : NULL;
    if (!copy)
        return SQLITE_NOMEM;
    sqlite3_backup_step(copy, -1);
    return sqlite3_backup_finish(copy);
}

// Returns the file's format version.
static int64_t database_open(const struct history_file *file, struct sql *sql) {
    // Even a reader may have to roll back what a killed daemon left half done.
    const int flags = SQLITE_OPEN_READWRITE | (file->read_only ? 0 : SQLITE_OPEN_CREATE);
    sql->result = sqlite3_open_v2(file->path, &sql->db, flags, NULL);
    if (sql->result != SQLITE_OK)
        return UNKNOWN;
    sqlite3_busy_timeout(sql->db, LOCK_WAIT_MS);
    // A later version may keep a write-ahead log, which closing would merge into its file.
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    const int64_t version = schema_read_version(sql);
    if (sql->result == SQLITE_OK && file->read_only && version < HISTORY_VERSION)
        sql->result = database_copy_to_memory(&sql->db);
    return version;
}

static void task_run(struct sql *sql, int64_t version, const struct file_task *task) {
    // A sandbox may offer nowhere for temporary files.
    sql_run_script(sql, "PRAGMA temp_store = MEMORY");
    schema_upgrade(sql, version);
    // A small cache keeps the daemon's memory small.
    sql_run_script(sql, "PRAGMA cache_size = 64");
    if (task->entries)
        history_write(sql, task->entries, task->retention);
    else if (task->query)
        *task->answer = history_answer(sql, task->query);
}

// Opens the file, runs the task and sets `file->error`. Returns -EBADMSG for a damaged file.
static int file_try_task(struct history_file *file, const struct file_task *task) {
    struct sql sql = {0};
    const int64_t version = database_open(file, &sql);
    CLEANUP(sqlite3_closep) sqlite3 *db = sql.db;
    if (version > HISTORY_VERSION) {
        TEXT_FORMAT(file->error,
                    "no history is kept: %s is from a newer gpuvet (format %d, not %d) and is left "
                    "untouched. Upgrade gpuvet, or move the file away",
                    file->path, (int)version, HISTORY_VERSION);
        return -EPROTO;
    }
    task_run(&sql, version, task);
    const int result = sql.result;
    file->error[0] = '\0';
    if (result == SQLITE_OK)
        return 0;
    // Our SQL is fixed, so SQLite rejects it only if a table or a value is not as we wrote it.
    const bool damaged =
        result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
    const int cause = result == SQLITE_CANTOPEN ? sqlite3_system_errno(db) : 0;
    TEXT_FORMAT(file->error, "history cannot use %s: %s. %s", file->path,
                cause ? strerror(cause) : sqlite3_errstr(result),
                damaged ? "It is damaged"
                        : "Check daemon.state_dir, its space and its permissions");
    return damaged ? -EBADMSG : -EIO;
}

// The journal is renamed too: it may help to recover this file, and would corrupt a new one.
static int file_rename_damaged(struct history_file *file) {
    char target[PATH_MAX + 32];
    int number = 1;
    do
        snprintf(target, sizeof target, "%s.damaged-%d", file->path, number++);
    while (access(target, F_OK) == 0);

    static const char *const suffixes[] = {"-journal", "-wal", ""};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        char from[sizeof target + 16];
        char to[sizeof target + 16];
        snprintf(from, sizeof from, "%s%s", file->path, suffixes[i]);
        snprintf(to, sizeof to, "%s%s", target, suffixes[i]);
        if (rename(from, to) < 0 && errno != ENOENT)
            return -errno;
    }
    log_warning("the history was damaged, so a new one is started. The old file is now %s", target);
    return 0;
}

// If the file is damaged, tries once more with a new one.
static int file_run_task(struct history_file *file, const struct file_task *task) {
    int result = file_try_task(file, task);
    if (result == -EBADMSG && !file->read_only && !file->replacement_failed &&
        file_rename_damaged(file) == 0) {
        result = file_try_task(file, task);
        file->replacement_failed = result == -EBADMSG;
    }
    return result == -EBADMSG ? -EIO : result;
}

int history_file_init(struct history_file *file, const char *state_dir) {
    *file = (struct history_file){0};
    return snprintf(file->path, PATH_MAX, "%s/history.db", state_dir) < PATH_MAX ? 0
                                                                                 : -ENAMETOOLONG;
}

int history_file_check(struct history_file *file) {
    return file_run_task(file, &(struct file_task){0});
}

int history_file_add(struct history_file *file, const struct history_entries *entries,
                     int64_t retention) {
    return file_run_task(file, &(struct file_task){.entries = entries, .retention = retention});
}

int history_file_query(struct history_file *file, const struct history_query *query,
                       char **answer) {
    return file_run_task(file, &(struct file_task){.query = query, .answer = answer});
}
