// The history's tables, and the SQL that fills and reads them. Results are SQLite's codes.
#pragma once

#include <sqlite3.h>
#include <sys/queue.h>

#include "http/server.h"

// Raise it with any change to the tables, and teach history_tables_prepare the step up.
enum { HISTORY_VERSION = 1 };

// A round or an event on its way to the disk.
struct history_entry {
    STAILQ_ENTRY(history_entry) link;
    bool is_event;
    int64_t at;
    char *json; // {"gpu": {…} or null, "round" or "event": {…}, …}
};

STAILQ_HEAD(history_entries, history_entry);

// Each keeps what the tables hold of its arguments; NULL without memory.
struct history_entry *history_entry_of_round(const struct gpu_identity *gpu, int64_t at,
                                             const json_t *round, const json_t *evidence);
struct history_entry *history_entry_of_event(const struct gpu_identity *gpu, int64_t at,
                                             const json_t *event);
void history_entry_free(struct history_entry *entry);

// Makes the tables in an empty file. Leaves a file alone whose `version` is above ours.
int history_tables_prepare(sqlite3 *db, int *version);

// Adds all of `entries` or none, and drops some of what is `retention` older than they are.
int history_tables_add(sqlite3 *db, const struct history_entries *entries, int64_t retention);

// `answer` is JSON text, to be freed.
int history_tables_query(sqlite3 *db, const struct history_query *query, char **answer);
