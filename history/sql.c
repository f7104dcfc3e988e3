#include "history/sql.h"

#include <string.h>

int sql_close(sqlite3 *db) {
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(db, NULL));)
        sqlite3_finalize(statement);
    return sqlite3_close(db);
}

void sql_set_result(struct sql *sql, int result) {
    if (sql->result == SQLITE_OK)
        sql->result = result;
}

void sql_run_script(struct sql *sql, const char *script) {
    if (sql->result == SQLITE_OK)
        sql->result = sqlite3_exec(sql->db, script, NULL, NULL, NULL);
}

static int bind_value(sqlite3_stmt *statement, int index, const struct sql_value *value) {
    if (value->is_integer)
        return sqlite3_bind_int64(statement, index, value->integer);
    if (!value->json)
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_TRANSIENT);
    char *text = json_dumps(value->json, JSON_COMPACT);
    return text ? sqlite3_bind_text(statement, index, text, -1, free) : SQLITE_NOMEM;
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values,
                        int count) {
    if (sql->result != SQLITE_OK)
        return NULL;
    // Reuse a prepared statement with the same text, since preparing takes longer than running most
    // of ours.
    sqlite3_stmt *statement = sqlite3_next_stmt(sql->db, NULL);
    while (statement && strcmp(sqlite3_sql(statement), text) != 0)
        statement = sqlite3_next_stmt(sql->db, statement);
    if (!statement)
        sql->result = sqlite3_prepare_v2(sql->db, text, -1, &statement, NULL);
    for (int i = 1; i < count && sql->result == SQLITE_OK; i++)
        sql->result = bind_value(statement, i, &values[i]);
    return statement;
}

bool sql_next_row(struct sql *sql, sqlite3_stmt *rows) {
    if (sql->result != SQLITE_OK)
        return false;
    const int result = sqlite3_step(rows);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        sql->result = result;
    return result == SQLITE_ROW;
}

int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values, int count) {
    SQL_ROWS *rows = sql_query(sql, text, values, count);
    return sql_next_row(sql, rows) ? sql_column_count(rows, 0) : UNKNOWN;
}

int64_t sql_column_count(sqlite3_stmt *rows, int column) {
    return sqlite3_column_type(rows, column) == SQLITE_NULL ? UNKNOWN
                                                            : sqlite3_column_int64(rows, column);
}

const char *sql_column_text(sqlite3_stmt *rows, int column) {
    return (const char *)sqlite3_column_text(rows, column) ?: "";
}

json_t *sql_column_json(sqlite3_stmt *rows, int column) {
    return json_loads(sql_column_text(rows, column), 0, NULL);
}
