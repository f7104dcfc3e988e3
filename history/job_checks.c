#include "history/job_checks.h"

#include "common/json.h"
#include "history/schema.h"

void job_checks_write(struct sql *sql, int64_t gpu, int64_t at, const struct history_entry *entry) {
    const int64_t began = entry->now.steady - entry->age;
    SQL_EXECUTE(sql, "UPDATE job_checks SET entry = ? WHERE gpu = ? AND at > ? AND began = ?",
                SQL_JSON(entry->json), SQL_INT(gpu), SQL_INT(at - DAY), SQL_INT(began));
    if (sqlite3_changes(sql->db) == 0)
        SQL_EXECUTE(sql, INSERT_ENTRY("job_checks") "?, ?", SQL_INT(gpu), SQL_INT(at),
                    SQL_JSON(entry->json), SQL_INT(began));
}

static void copy_unless_null(json_t *to, const json_t *from, const char *key) {
    if (!json_is_null(json_object_get(from, key)))
        json_object_set(to, key, json_object_get(from, key));
}

json_t *job_checks_sum(struct sql *sql, int64_t gpu, int64_t first, int64_t last) {
    json_t *sum = json_pack("{sn sn}", "last_pass", "evidence");
    json_int_t total = 0, wrong = 0;
    struct gpu_users users = {0};
    SQL_ROWS *rows = SQL_QUERY(
        sql, "SELECT entry FROM job_checks WHERE gpu = ? AND at BETWEEN ? AND ? ORDER BY at",
        SQL_INT(gpu), SQL_INT(first), SQL_INT(last));
    while (sql_next_row(sql, rows)) {
        json_auto_t *entry = sql_column_json(rows, 0);
        total = time_after(total, max64(count_at(entry, "total"), 0));
        wrong = time_after(wrong, max64(count_at(entry, "wrong"), 0));
        copy_unless_null(sum, entry, "last_pass");
        copy_unless_null(sum, entry, "evidence");
        EACH_IN (user, entry, "users")
            gpu_users_add(&users, json_integer_value(user));
    }
    json_object_update_new(sum, json_pack("{sI sI so}", "total", total, "wrong", wrong, "users",
                                          gpu_users_to_json(&users)));
    return sum;
}
