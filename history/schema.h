// The history's tables, how their rows are served as JSON, and the migrations between formats.
#pragma once

#include "history/clock.h"

enum { HISTORY_VERSION = 3 };

// The `gpu` column of an entry that is about the whole node.
enum { NODE_KEY = 0 };

// The conditions of the partial indexes. SQLite uses one only for a query that repeats it exactly.
#define IS_HOLD "kind IN ('hold', 'release')"
#define IS_NOT_HOLD "kind NOT IN ('hold', 'release')"
#define IS_BAD_ROUND "outcome IN ('fail', 'timeout', 'error')"

// Starts an INSERT of an entry about the GPU ?1 at the time ?2. The other columns follow.
#define INSERT_ENTRY(table)                                                                        \
    "INSERT INTO " table " SELECT ?1, ?2,"                                                         \
    " (SELECT ifnull(max(tie) + 1, 0) FROM " table " WHERE at = ?2), "

#define NEWEST_FIRST " ORDER BY at DESC, tie DESC"

// These give a row, joined with `gpus`, as JSON. Rendering in SQLite lets a long answer be written
// row by row.
// clang-format off
#define SQL_TIME(seconds) "strftime('%Y-%m-%dT%H:%M:%SZ', " seconds ", 'unixepoch')"

#define ENTRY_JSON(json)                                                                           \
    "json_set(" json ", '$.time', " SQL_TIME(SQL_WALL("at") " / 1000000") ","                      \
    "  '$.unix_microseconds', " SQL_WALL("at") ", '$.gpu', id, '$.uuid', nullif(uuid, ''))"

#define ROUND_JSON ENTRY_JSON("json_object("                                                       \
    "'started', " SQL_TIME("started") ", 'level', level, 'seed', seed, 'outcome', outcome,"        \
    "'seconds', duration / 1e6, 'gpu_seconds', gpu_duration / 1e6, 'message', message,"            \
    "'results_checked', results_checked,"                                                          \
    "'bandwidths', json_object('memory', memory, 'to_device', to_device, 'to_host', to_host),"     \
    "'failed_probes', json(ifnull(failed_probes, '[]')), 'evidence', json(evidence))")

#define EVENT_JSON ENTRY_JSON("json_object('kind', kind, 'state', state, 'reason', reason,"        \
    "'message', message, 'evidence', json(evidence))")
// clang-format on

// 0 for an empty file.
int64_t schema_read_version(struct sql *sql);

// Migrates a file of that version, or an empty one, to ours.
void schema_upgrade(struct sql *sql, int64_t version);

// Makes such a file fit for queries without changing it. This may replace `sql->db`.
void schema_adapt_for_reading(struct sql *sql, int64_t version);
