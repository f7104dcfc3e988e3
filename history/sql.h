// A thin layer over SQLite. A connection remembers its first error and ignores all later
// statements, so a caller checks `result` once, at the end.
#pragma once

#include <sqlite3.h>

#include "common/record.h"

// Prepared statements are kept for reuse until then.
int sql_close(sqlite3 *db);
DEFINE_CLEANUP(sqlite3 *, sql_close)

// Within the scope of such rows, the same text may not be queried again.
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_reset)
#define SQL_ROWS CLEANUP(sqlite3_resetp) sqlite3_stmt

struct sql {
    sqlite3 *db;
    int result; // SQLITE_OK, or the first error
};

// A statement's parameter. With no member set, it is NULL.
struct sql_value {
    bool is_integer;
    int64_t integer;
    const char *text;
    const json_t *json; // stored as text
};

#define SQL_INT(value) ((struct sql_value){.is_integer = true, .integer = (value)})
#define SQL_TEXT(value) ((struct sql_value){.text = (value)})
#define SQL_JSON(value) ((struct sql_value){.json = (value)})
// These two store UNKNOWN and "" as NULL.
#define SQL_COUNT(value) ((struct sql_value){.is_integer = (value) >= 0, .integer = (value)})
#define SQL_NONEMPTY(value) SQL_TEXT(*(value) ? (value) : NULL)

// Each takes one statement, and the values of its parameters ?1, ?2 and so on. SQL_QUERY gives rows
// for sql_next_row. SQL_NUMBER gives the first column of the first row, or UNKNOWN if it has none.
#define SQL_QUERY(sql, text, ...) sql_query(sql, text, SQL_VALUES(__VA_ARGS__))
#define SQL_NUMBER(sql, text, ...) sql_number(sql, text, SQL_VALUES(__VA_ARGS__))
#define SQL_EXECUTE(sql, text, ...) ((void)SQL_NUMBER(sql, text, __VA_ARGS__))
#define SQL_VALUES(...)                                                                            \
    (const struct sql_value[]){{0}, __VA_ARGS__},                                                  \
        (int)ARRAY_SIZE(((const struct sql_value[]){{0}, __VA_ARGS__}))

// `values[0]` is unused, since SQLite counts parameters from 1.
sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values,
                        int count);
int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values, int count);

// False after the last row, and after an error.
bool sql_next_row(struct sql *sql, sqlite3_stmt *rows);

// For a column that is NULL these give UNKNOWN, "" and NULL. The JSON is a new reference.
int64_t sql_column_count(sqlite3_stmt *rows, int column);
const char *sql_column_text(sqlite3_stmt *rows, int column);
json_t *sql_column_json(sqlite3_stmt *rows, int column);

// Runs several statements that have no parameters.
void sql_run_script(struct sql *sql, const char *script);

// Records an error, unless there already is one.
void sql_set_result(struct sql *sql, int result);
