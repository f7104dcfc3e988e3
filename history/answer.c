#include "history/answer.h"

#include <inttypes.h>

#include "history/entry.h"
#include "history/job.h"
#include "history/schema.h"
#include "history/timeline.h"

// clang-format off
#define CARDS_JSON(keys)                                                                           \
    "SELECT json_set(identity, '$.id', id, '$.uuid', nullif(uuid, ''),"                            \
    "  '$.last_round', " SQL_TIME(SQL_WALL("last") " / 1000000") ", '$.counts',"                     \
    "  json((SELECT entry FROM counts WHERE gpu = key AND entry != '{}'" NEWEST_FIRST " LIMIT 1)))"\
    "FROM (SELECT *, (SELECT max(at) FROM rounds WHERE gpu = key) AS last FROM gpus"               \
    "  WHERE key IN " keys ") ORDER BY last DESC, key DESC"
// clang-format on

// How each list in an answer is read from the SQL table of the same name.
static const struct list_source {
    const char *json;
    uint32_t skip_bit; // the bit in a query's `skip` that filters this list
    // The SQL condition for the rows that remain when that filter is on. The index TABLE_of_note
    // covers them.
    const char *unskipped;
} list_sources[] = {
    [LIST_ROUNDS] = {ROUND_JSON, 1U << SKIP_GOOD_ROUNDS, IS_BAD_ROUND},
    [LIST_EVENTS] = {EVENT_JSON, 1U << SKIP_HOLDS, IS_NOT_HOLD},
    [LIST_FINDINGS] = {.json = ENTRY_JSON("entry")},
    [LIST_DRIVER_EVENTS] = {.json = ENTRY_JSON("entry")},
    [LIST_CHANGES] = {.json = ENTRY_JSON("entry")},
};

struct answer {
    struct sql *sql;
    const struct history_query *query;
    // The query's time window, converted to the times that rows are stored with.
    struct time_range range;
    FILE *out;
    struct timeline timeline;
    bool truncated;
};

static bool query_wants(const struct history_query *query, enum history_list list) {
    return !query->only || (query->only & 1U << list);
}

// Creates the temporary table `named`, with the database keys of the requested GPUs and of the
// node.
static void select_named_gpus(struct sql *sql, const struct gpu_names *names) {
    SQL_EXECUTE(sql, "CREATE TEMP TABLE named AS SELECT ?", SQL_INT(NODE_KEY));
    SQL_ROWS *rows = SQL_QUERY(sql, "SELECT key, id, uuid, device, smi_index FROM gpus");
    while (sql_next_row(sql, rows)) {
        struct gpu_identity gpu = {.index = (int32_t)sql_column_count(rows, 4)};
        TEXT_SET(gpu.id, sql_column_text(rows, 1));
        TEXT_SET(gpu.uuid, sql_column_text(rows, 2));
        TEXT_SET(gpu.device, sql_column_text(rows, 3));
        bool is_named = names->count == 0;
        for (int32_t i = 0; i < names->count; i++)
            is_named |= gpu_name_matches(names->names[i], &gpu);
        if (is_named)
            SQL_EXECUTE(sql, "INSERT INTO named VALUES (?)", SQL_INT(sql_column_count(rows, 0)));
    }
}

// Returns the SQL that follows "at" in a condition that keeps a row within the query's time window.
// WINDOW_VALUES supplies its parameters.
static const char *window_condition(struct time_range range) {
    return range.has_gaps ? "BETWEEN ?1 AND ?2 AND " SQL_WALL("at") " BETWEEN ?3 AND ?4"
                          : "BETWEEN ?1 AND ?2";
}

#define WINDOW_VALUES(answer)                                                                      \
    SQL_INT((answer)->range.first), SQL_INT((answer)->range.last),                                 \
        SQL_INT((answer)->query->window.since), SQL_INT((answer)->query->window.until)

// Selects the list's entries as rows of (JSON, time), newest first. It selects one more than the
// query's limit, so that the caller can tell whether the list was cut short.
static sqlite3_stmt *query_entries(const struct answer *answer, enum history_list list) {
    const struct history_query *query = answer->query;
    const struct list_source *source = &list_sources[list];
    const char *table = name_of(&history_list_names, (int)list);
    const bool skips = query->skip & source->skip_bit;
    char rows[512], text[2048];
    if (*query->owner)
        TEXT_FORMAT(rows,
                    "DISTINCT entries.* FROM spans CROSS JOIN %s AS entries USING (gpu)"
                    "  WHERE list = %d AND at BETWEEN first AND last",
                    table, (int)list);
    else if (skips)
        TEXT_FORMAT(rows, "* FROM %s INDEXED BY %s_of_note WHERE gpu IN named", table, table);
    else
        TEXT_FORMAT(rows, "* FROM %s WHERE %s", table, query->gpus.count ? "gpu IN named" : "1");
    // The limit is on the inner query, so that only the rows to be sent are turned into JSON. For a
    // job, "+at" makes SQLite search by the job's own time spans and not by the far wider window.
    TEXT_FORMAT(text,
                "SELECT %s, at FROM (SELECT %s AND %s AND %s %s" NEWEST_FIRST " LIMIT ?5)"
                "LEFT JOIN gpus ON key = gpu" NEWEST_FIRST,
                source->json, rows, skips ? source->unskipped : "1", *query->owner ? "+at" : "at",
                window_condition(answer->range));
    return SQL_QUERY(answer->sql, text, WINDOW_VALUES(answer), SQL_INT(query->limit + 1));
}

// Writes one list's entries to the answer if the query asks for that list, and adds them to the
// timeline if the query asks for that.
static void answer_write_entries(struct answer *answer, enum history_list list) {
    const struct history_query *query = answer->query;
    const bool for_timeline = timeline_includes(list) && query_wants(query, LIST_TIMELINE);
    if (!query_wants(query, list) && !for_timeline)
        return;
    SQL_ROWS *rows = query_entries(answer, list);
    for (int32_t row = 0; sql_next_row(answer->sql, rows); row++) {
        if (row == query->limit) {
            answer->truncated = true;
            if (for_timeline)
                timeline_mark_truncated(&answer->timeline);
            return;
        }
        if (query_wants(query, list))
            fprintf(answer->out, "%s%s", row ? "," : "", sql_column_text(rows, 0));
        json_auto_t *entry = for_timeline ? sql_column_json(rows, 0) : NULL;
        if (entry)
            timeline_add(&answer->timeline, list, sql_column_count(rows, 1), entry);
    }
}

static void answer_write_cards(struct answer *answer) {
    SQL_ROWS *rows =
        SQL_QUERY(answer->sql, *answer->query->owner ? CARDS_JSON("(SELECT gpu FROM spans)")
                                                     : CARDS_JSON("named"));
    for (int32_t row = 0; sql_next_row(answer->sql, rows); row++)
        fprintf(answer->out, "%s%s", row ? "," : "", sql_column_text(rows, 0));
}

static int64_t count_passed_rounds(const struct answer *answer) {
    char text[256];
    TEXT_FORMAT(text, "SELECT count(*) FROM rounds WHERE gpu IN named AND at %s AND outcome = ?5",
                window_condition(answer->range));
    return SQL_NUMBER(answer->sql, text, WINDOW_VALUES(answer),
                      SQL_TEXT(name_of(&outcome_names, OUTCOME_PASS)));
}

static void answer_write(struct answer *answer) {
    const struct history_query *query = answer->query;
    const struct window window = query->window;
    answer->range = history_clock_find_range(answer->sql, window);
    select_named_gpus(answer->sql, &query->gpus);
    json_auto_t *holds =
        *query->owner ? job_find_holds(answer->sql, query, answer->range) : json_array();
    answer->truncated = json_array_remove(holds, (size_t)query->limit) == 0;

    fputs("{", answer->out);
    for (enum history_list list = 0; list < LIST_COUNT; list++) {
        fprintf(answer->out, "\"%s\":[", name_of(&history_list_names, (int)list));
        if (list == LIST_TIMELINE)
            timeline_write(&answer->timeline, answer->out);
        else if (list != LIST_CARDS)
            answer_write_entries(answer, list);
        else if (query_wants(query, list))
            answer_write_cards(answer);
        fputs("],", answer->out);
    }
    if ((query->skip & 1U << SKIP_GOOD_ROUNDS) && !*query->owner)
        fprintf(answer->out, "\"passed_rounds\":%" PRId64 ",", count_passed_rounds(answer));
    json_auto_t *rest = json_pack("{sO so so sb}", "holds", holds, "since",
                                  time_to_json(window.since > 0 ? window.since : UNKNOWN), "until",
                                  time_to_json(window.until < NEVER ? window.until : UNKNOWN),
                                  "truncated", answer->truncated);
    if (json_dumpf(rest, answer->out, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(15)) < 0)
        sql_set_result(answer->sql, SQLITE_NOMEM);
    fputs("}", answer->out);
}

char *history_answer(struct sql *sql, const struct history_query *query) {
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    struct answer answer = {sql, query, .out = open_memstream(&text, &size), .timeline.sql = sql};
    if (!answer.out) {
        sql_set_result(sql, SQLITE_NOMEM);
        return NULL;
    }
    sql_run_script(sql, "BEGIN");
    answer_write(&answer);
    timeline_release(&answer.timeline);
    // Rolling back also drops the temporary tables.
    sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);

    const bool failed = ferror(answer.out);
    if (fclose(answer.out) != 0 || failed)
        sql_set_result(sql, SQLITE_NOMEM);
    return sql->result == SQLITE_OK ? TAKE(text) : NULL;
}
