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

// What to do with the open file: add `entries`, or answer `query`.
struct file_task {
    const struct history_entries *entries;
    int64_t retention;
    const struct history_query *query;
    char **answer;
};

// Opens the history database, and returns the version of its schema.
static int64_t database_open(const struct history_file *file, bool read_only, struct sql *sql) {
    // Open for writing even to read, since SQLite may have to roll back a killed daemon's
    // transaction.
    const int flags = SQLITE_OPEN_READWRITE | (read_only ? 0 : SQLITE_OPEN_CREATE);
    const bool is_absent =
        read_only && file->is_written && access(file->path, F_OK) < 0 && errno == ENOENT;
    sql->result = sqlite3_open_v2(is_absent ? ":memory:" : file->path, &sql->db, flags, NULL);
    if (sql->result != SQLITE_OK)
        return UNKNOWN;
    sqlite3_busy_timeout(sql->db, LOCK_WAIT_MS);
    // A later gpuvet may use a write-ahead log. Do not merge it on closing, which would alter that
    // version's file.
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return schema_read_version(sql);
}

static void task_run(struct sql *sql, int64_t version, const struct file_task *task) {
    // A small cache keeps the daemon's memory small.
    sql_run_script(sql, "PRAGMA cache_size = 64");
    if (task->query) {
        schema_adapt_for_reading(sql, version);
        *task->answer = history_answer(sql, task->query);
        return;
    }
    sql_run_script(sql, "PRAGMA temp_store = MEMORY");
    if (version == 0)
        sql_run_script(sql, "PRAGMA auto_vacuum = FULL");
    history_write(sql, task->entries, task->retention);
}

// Opens the file, runs the task and sets `file->error`. Returns -EBADMSG for a damaged file.
static int file_try_task(struct history_file *file, const struct file_task *task) {
    struct sql sql = {0};
    const int64_t version = database_open(file, task->query, &sql);
    if (version <= HISTORY_VERSION)
        task_run(&sql, version, task);
    CLEANUP(sql_closep) sqlite3 *db = sql.db;
    if (version > HISTORY_VERSION) {
        TEXT_FORMAT(file->error,
                    "no history is kept: %s is from a newer gpuvet (format %d, not %d) and is left "
                    "untouched. Upgrade gpuvet, or move the file away",
                    file->path, (int)version, HISTORY_VERSION);
        return -EPROTO;
    }
    const int result = sql.result;
    file->error[0] = '\0';
    if (result == SQLITE_OK)
        return 0;
    if (result == SQLITE_ERROR && task->query) {
        TEXT_FORMAT(file->error,
                    "%s cannot answer this query: a table, an index or a value is "
                    "not as gpuvet wrote it",
                    file->path);
        return -EIO;
    }
    // A write uses fixed SQL and names no index, so SQLite rejects it only if a table is wrong.
    const bool damaged =
        result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
    const int cause = result == SQLITE_CANTOPEN ? sqlite3_system_errno(db) : 0;
    TEXT_FORMAT(file->error, "history cannot use %s: %s. %s", file->path,
                cause ? strerror(cause) : sqlite3_errstr(result),
                damaged ? "It is damaged"
                        : "Check daemon.state_dir, its space and its permissions");
    return damaged ? -EBADMSG : -EIO;
}

// Renames a damaged history file to NAME.damaged-N. Its journal is renamed too, because it may help
// to recover this file and would corrupt a new one.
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

// Runs the task. If a write finds the file damaged, renames the file and tries once more with a new
// one.
static int file_run_task(struct history_file *file, const struct file_task *task) {
    int result = file_try_task(file, task);
    if (result == -EBADMSG && !task->query && !file->replacement_failed &&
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

int history_file_add(struct history_file *file, const struct history_entries *entries,
                     int64_t retention) {
    const int result =
        file_run_task(file, &(struct file_task){.entries = entries, .retention = retention});
    file->is_written = result == 0;
    return result;
}

int history_file_query(struct history_file *file, const struct history_query *query,
                       char **answer) {
    return file_run_task(file, &(struct file_task){.query = query, .answer = answer});
}
