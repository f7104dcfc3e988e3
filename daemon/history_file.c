#include "daemon/history_file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/log.h"

enum { LOCK_WAIT_MS = 1000 };

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)

// What to do with the open file: nothing, add `entries`, or answer `query`.
struct task {
    const struct history_entries *entries;
    int64_t retention;
    const struct history_query *query;
    char **answer;
};

static int open_database(const char *path, sqlite3 **db, int *version) {
    const int result = sqlite3_open(path, db);
    if (result != SQLITE_OK)
        return result;
    sqlite3_busy_timeout(*db, LOCK_WAIT_MS);
    // A later version may keep a write-ahead log, which closing would fold into its file.
    sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return history_tables_prepare(*db, version);
}

static int perform(sqlite3 *db, const struct task *task) {
    // A small cache keeps the daemon small, and a sandbox may offer nowhere for temporary files.
    const int result =
        sqlite3_exec(db, "PRAGMA cache_size = 64; PRAGMA temp_store = MEMORY", NULL, NULL, NULL);
    if (result != SQLITE_OK)
        return result;
    if (task->entries)
        return history_tables_add(db, task->entries, task->retention);
    return task->query ? history_tables_query(db, task->query, task->answer) : SQLITE_OK;
}

// Returns -EBADMSG for a damaged file.
static int attempt(struct history_file *file, const struct task *task) {
    CLEANUP(sqlite3_closep) sqlite3 *db = NULL;
    int version = 0;
    int result = open_database(file->path, &db, &version);
    if (version > HISTORY_VERSION) {
        TEXT_FORMAT(file->error,
                    "no history is kept: %s is from a newer gpuvet (format %d, not %d) and is left "
                    "untouched. Upgrade gpuvet, or move the file away",
                    file->path, version, HISTORY_VERSION);
        return -EPROTO;
    }
    if (result == SQLITE_OK)
        result = perform(db, task);
    file->error[0] = '\0';
    if (result == SQLITE_OK)
        return 0;
    TEXT_FORMAT(file->error,
                "history cannot use %s: %s. Check the space and permissions of daemon.state_dir",
                file->path, sqlite3_errstr(result));
    // Our SQL is fixed, so SQLite can only object to it if a table or a value is not as we left it.
    const bool damaged =
        result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
    return damaged ? -EBADMSG : -EIO;
}

// A journal goes with its file: it may help to mend that one, and would ruin the next.
static int set_aside(struct history_file *file) {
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
    log_warning("the history was damaged, and starts afresh. The old one is now %s", target);
    return 0;
}

static int run(struct history_file *file, const struct task *task) {
    int result = attempt(file, task);
    if (result == -EBADMSG && !file->new_one_failed && set_aside(file) == 0) {
        result = attempt(file, task);
        file->new_one_failed = result == -EBADMSG;
    }
    return result == -EBADMSG ? -EIO : result;
}

int history_file_check(struct history_file *file) {
    return run(file, &(struct task){0});
}

int history_file_add(struct history_file *file, const struct history_entries *entries,
                     int64_t retention) {
    return run(file, &(struct task){.entries = entries, .retention = retention});
}

int history_file_query(struct history_file *file, const struct history_query *query,
                       char **answer) {
    return run(file, &(struct task){.query = query, .answer = answer});
}
