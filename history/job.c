#include "history/job.h"

#include <string.h>

#include "common/json.h"
#include "history/cards.h"
#include "history/job_checks.h"
#include "history/schema.h"

// Our Slurm scripts reserve GPUs under the name slurm-JOBID, but users search by the job id alone.
#define SLURM_PREFIX "slurm-"
// A fault is recorded only once it is saved to disk, so its time may be this much after the test's
// end.
#define VERDICT_DELAY (2 * SECOND)
// Nothing that happens more than this long after a job released its GPU is attributed to the job.
#define MAX_ATTRIBUTION HOUR

#define OF_HOLDS " FROM events INDEXED BY events_by_owner WHERE " IS_HOLD
#define OF_OWNER OF_HOLDS " AND message = ?"
#define OF_OWNERS OF_HOLDS " AND message BETWEEN ? AND ?"
#define SQL_KIND(kind) SQL_TEXT(name_of(&event_kind_names, (int)(kind)))

struct round_ref {
    int64_t at; // UNKNOWN if there is no such round
    int64_t seed;
    enum outcome outcome;
};

// The job names that a query matches: all those from `first` to `last` in byte order.
struct owner_range {
    char first[sizeof SLURM_PREFIX + GPU_NAME_SIZE], last[sizeof SLURM_PREFIX + GPU_NAME_SIZE];
};

struct job_hold {
    char owner[GPU_NAME_SIZE];
    int64_t gpu;
    char id[GPU_ID_SIZE], uuid[GPU_NAME_SIZE];
    int64_t since, until; // `until` is NEVER while the job still has the GPU
    struct round_ref before, after;
};

// Inserts `owner` into the sorted array `owners`, unless it is there already.
static void owners_insert(json_t *owners, const char *owner) {
    size_t i = 0;
    int order = 1;
    while (i < json_array_size(owners) &&
           (order = strcmp(owner, json_string_value(json_array_get(owners, i)))) > 0)
        i++;
    if (order != 0)
        json_array_insert_new(owners, i, json_string(owner));
}

static void owners_insert_all(json_t *owners, const json_t *more) {
    for (size_t i = 0; i < json_array_size(more); i++)
        owners_insert(owners, json_string_value(json_array_get(more, i)) ?: "");
}

// Whether the job `owner` had the GPU reserved at time `until`, by its last hold or release event.
// If the job has no such event at any time, returns `if_unrecorded`. The SQL names no index,
// because this runs during writes, which must work even if an index is missing.
static bool was_held(struct sql *sql, int64_t gpu, const char *owner, int64_t until,
                     bool if_unrecorded) {
#define KINDS "SELECT kind FROM events WHERE " IS_HOLD " AND message = ? AND +gpu = ? AND "
    SQL_ROWS *last = SQL_QUERY(sql, KINDS "at <= ? ORDER BY at DESC", SQL_TEXT(owner), SQL_INT(gpu),
                               SQL_INT(until));
    if (sql_next_row(sql, last))
        return name_find(&event_kind_names, sql_column_text(last, 0)) == EVENT_HOLD;
    return if_unrecorded && SQL_NUMBER(sql, KINDS "at > ?", SQL_TEXT(owner), SQL_INT(gpu),
                                       SQL_INT(until)) == UNKNOWN;
}

json_t *job_find_owners(struct sql *sql, int64_t gpu, int64_t at, const json_t *unreleased) {
    json_t *owners = json_array();
    for (size_t i = 0; i < json_array_size(unreleased); i++) {
        const char *owner = json_string_value(json_array_get(unreleased, i)) ?: "";
        if (was_held(sql, gpu, owner, at + EVENT_CLOCK_SLACK, true))
            owners_insert(owners, owner);
    }
    SQL_ROWS *releases =
        SQL_QUERY(sql, "SELECT message, at FROM events WHERE gpu = ? AND at >= ? AND kind = ?",
                  SQL_INT(gpu), SQL_INT(at), SQL_KIND(EVENT_RELEASE));
    while (sql_next_row(sql, releases)) {
        const int64_t until = min64(at + EVENT_CLOCK_SLACK, sql_column_count(releases, 1) - 1);
        if (was_held(sql, gpu, sql_column_text(releases, 0), until, false))
            owners_insert(owners, sql_column_text(releases, 0));
    }
    return owners;
}

// Returns the GPU's first test round after `at`, or its last before, that was not skipped or
// interrupted.
static struct round_ref find_nearest_round(struct sql *sql, int64_t gpu, int64_t at, bool after) {
#define ROUNDS "SELECT at, seed, outcome FROM rounds WHERE gpu = ? AND "
    SQL_ROWS *rows =
        SQL_QUERY(sql, after ? ROUNDS "at > ? ORDER BY at" : ROUNDS "at < ? ORDER BY at DESC",
                  SQL_INT(gpu), SQL_INT(at));
    while (sql_next_row(sql, rows)) {
        const int outcome = name_find(&outcome_names, sql_column_text(rows, 2));
        if (outcome != OUTCOME_SKIPPED && outcome != OUTCOME_INTERRUPTED)
            return (struct round_ref){sql_column_count(rows, 0), sql_column_count(rows, 1),
                                      (enum outcome)outcome};
    }
    return (struct round_ref){.at = UNKNOWN, .seed = UNKNOWN};
}

static bool start_lists_hold(const json_t *start, const struct job_hold *hold) {
    EACH_IN (owner, start, "holds")
        if (strcmp(json_string_value(owner) ?: "", hold->owner) == 0)
            return true;
    return false;
}

// Estimates when a reboot ended a job's reservation, in history from the first release, which did
// not record daemon starts. The sign of a reboot is that the GPU's verdict became `starting` or,
// failing that, that it was tested again. Returns NEVER for newer history, or if there is no sign.
static int64_t hold_find_unrecorded_reboot(struct sql *sql, const struct job_hold *hold,
                                           int64_t until) {
    if (SQL_NUMBER(sql, "SELECT 1 FROM changes WHERE gpu = ? AND at <= ?", SQL_INT(NODE_KEY),
                   SQL_INT(hold->since)) == 1)
        return NEVER;
    int64_t up_at =
        SQL_NUMBER(sql,
                   "SELECT at FROM events WHERE gpu = ? AND at > ? AND at <= ? AND kind = ? AND "
                   "reason = ? ORDER BY at",
                   SQL_INT(hold->gpu), SQL_INT(hold->since), SQL_INT(until), SQL_KIND(EVENT_STATE),
                   SQL_TEXT(name_of(&verdict_reason_names, REASON_STARTING)));
    if (up_at == UNKNOWN)
        up_at = find_nearest_round(sql, hold->gpu, hold->since, true).at;
    return up_at == UNKNOWN ? NEVER : history_find_last_entry(sql, up_at - 1);
}

// Returns when a job's reservation of a GPU ended, or NEVER. It ends with the job's release of that
// address. It also ends when the daemon stops, if the next daemon starts without it, as after a
// reboot.
static int64_t hold_find_end(struct sql *sql, const struct job_hold *hold) {
    const int64_t release = SQL_NUMBER(
        sql,
        "SELECT at" OF_OWNER " AND at >= ? AND kind = ?"
        " AND gpu IN (SELECT key FROM gpus WHERE id = ?) ORDER BY at",
        SQL_TEXT(hold->owner), SQL_INT(hold->since), SQL_KIND(EVENT_RELEASE), SQL_TEXT(hold->id));
    int64_t end = release == UNKNOWN ? NEVER : release;
    bool was_listed = false;
    SQL_ROWS *changes = SQL_QUERY(
        sql, "SELECT at, entry FROM changes WHERE gpu = ? AND at > ? AND at <= ? ORDER BY at",
        SQL_INT(NODE_KEY), SQL_INT(hold->since), SQL_INT(end));
    while (sql_next_row(sql, changes)) {
        json_auto_t *change = sql_column_json(changes, 1);
        const bool is_listed = start_lists_hold(change, hold);
        if (json_object_get(change, "holds") ? !is_listed : flag_at(change, "rebooted")) {
            end = history_find_last_entry(sql, sql_column_count(changes, 0) - 1);
            break;
        }
        was_listed |= is_listed;
    }
    return end == release || was_listed ? end
                                        : min64(end, hold_find_unrecorded_reboot(sql, hold, end));
}

// Selects the first test round after the job, and that round's retries, which have the same seed.
// The rows are (at, duration), newest first.
static sqlite3_stmt *hold_query_retries(struct sql *sql, const struct job_hold *hold,
                                        int64_t until) {
    return SQL_QUERY(sql,
                     "SELECT at, duration FROM rounds WHERE gpu = ? AND at BETWEEN ? AND ?"
                     " AND seed = ? ORDER BY at DESC",
                     SQL_INT(hold->gpu), SQL_INT(hold->after.at), SQL_INT(until),
                     SQL_COUNT(hold->after.seed));
}

// Returns the time up to which the GPU's problems are attributed to the job. That is when the first
// test round after the job has its result, or earlier if another job or an operator acts on the
// GPU.
static int64_t hold_find_attribution_end(struct sql *sql, const struct job_hold *hold) {
    if (hold->until == NEVER)
        return NEVER;
    int64_t end = time_after(hold->until, MAX_ATTRIBUTION);
    const int64_t command =
        SQL_NUMBER(sql,
                   "SELECT at FROM events WHERE gpu = ? AND at > ? AND at < ? AND kind IN (?, ?, ?)"
                   " ORDER BY at",
                   SQL_INT(hold->gpu), SQL_INT(hold->until), SQL_INT(end), SQL_KIND(EVENT_HOLD),
                   SQL_KIND(EVENT_CLEAR), SQL_KIND(EVENT_FAIL));
    if (command != UNKNOWN)
        end = command - 1;
    SQL_ROWS *last_retry = hold_query_retries(sql, hold, end);
    if (sql_next_row(sql, last_retry))
        end = min64(end, sql_column_count(last_retry, 0) +
                             max64(sql_column_count(last_retry, 1), 0) + VERDICT_DELAY);
    if (hold->after.at == UNKNOWN || hold->after.outcome != OUTCOME_PASS)
        return end;
    // The round after the job passed, so it had no retries, and any later round is unrelated to the
    // job.
    const int64_t next = SQL_NUMBER(sql, "SELECT min(at) FROM rounds WHERE gpu = ? AND at > ?",
                                    SQL_INT(hold->gpu), SQL_INT(hold->after.at));
    return next == UNKNOWN ? end : min64(end, next - 1);
}

static void add_span(struct sql *sql, enum history_list list, int64_t gpu, int64_t first,
                     int64_t last) {
    SQL_EXECUTE(sql, "INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", SQL_INT(list), SQL_INT(gpu),
                SQL_INT(first), SQL_INT(last));
}

static void hold_add_spans(struct sql *sql, const struct job_hold *hold) {
    const int64_t gpu = hold->gpu, end = hold_find_attribution_end(sql, hold);
    add_span(sql, LIST_ROUNDS, gpu, hold->since, hold->until);
    add_span(sql, LIST_ROUNDS, gpu, hold->before.at, hold->before.at);
    add_span(sql, LIST_ROUNDS, gpu, hold->after.at, hold->after.at);
    SQL_ROWS *retries = hold_query_retries(sql, hold, end);
    while (sql_next_row(sql, retries))
        add_span(sql, LIST_ROUNDS, gpu, sql_column_count(retries, 0), sql_column_count(retries, 0));
    add_span(sql, LIST_EVENTS, gpu, hold->since, end);
    add_span(sql, LIST_FINDINGS, gpu, hold->since, end);
    add_span(sql, LIST_DRIVER_EVENTS, gpu, hold->since - EVENT_CLOCK_SLACK, hold->until);
    add_span(sql, LIST_CHANGES, gpu, hold->since, hold->until);
    for (enum history_list list = 0; list < LIST_CARDS; list++)
        add_span(sql, list, NODE_KEY, hold->since, hold->until);
}

// Returns the names of the other jobs that had an event of that kind on this job's GPU between the
// two times.
static json_t *hold_find_others(struct sql *sql, const struct job_hold *hold, enum event_kind kind,
                                int64_t first, int64_t last) {
    json_t *others = json_array();
    SQL_ROWS *rows = SQL_QUERY(sql,
                               "SELECT DISTINCT message FROM events WHERE gpu = ?"
                               " AND at BETWEEN ? AND ? AND kind = ? AND message != ? ORDER BY 1",
                               SQL_INT(hold->gpu), SQL_COUNT(first), SQL_COUNT(last),
                               SQL_KIND(kind), SQL_TEXT(hold->owner));
    while (sql_next_row(sql, rows))
        json_array_append_new(others, json_string(sql_column_text(rows, 0)));
    return others;
}

// Returns the names of the jobs that shared this job's GPU: those that reserved it meanwhile, and
// those that had it already.
static json_t *hold_find_sharers(struct sql *sql, const struct job_hold *hold) {
    json_t *sharers = hold_find_others(sql, hold, EVENT_HOLD, hold->since, hold->until);
    SQL_ROWS *rows = SQL_QUERY(sql, "SELECT owners FROM events WHERE gpu = ? AND at = ?",
                               SQL_INT(hold->gpu), SQL_INT(hold->since));
    while (sql_next_row(sql, rows)) {
        json_auto_t *earlier = sql_column_json(rows, 0);
        owners_insert_all(sharers, earlier);
    }
    return sharers;
}

// Returns the GPU's error counts at the job's end. If the first reading after the job found new
// errors, they may have come during the job, so that reading is used.
static json_t *hold_find_counts_after(struct sql *sql, const struct job_hold *hold) {
    SQL_ROWS *next = SQL_QUERY(
        sql, "SELECT unchanged_at, entry FROM counts WHERE gpu = ? AND at > ? ORDER BY at",
        SQL_INT(hold->gpu), SQL_INT(hold->until));
    const int64_t unchanged_at = sql_next_row(sql, next) ? sql_column_count(next, 0) : UNKNOWN;
    return unchanged_at != UNKNOWN && unchanged_at <= hold->until
               ? sql_column_json(next, 1)
               : cards_find_counts(sql, hold->gpu, hold->until);
}

static json_t *round_ref_to_json(struct sql *sql, int64_t gpu, struct round_ref round) {
    SQL_ROWS *row = SQL_QUERY(
        sql, "SELECT " ROUND_JSON " FROM rounds JOIN gpus ON key = gpu WHERE gpu = ? AND at = ?",
        SQL_INT(gpu), SQL_COUNT(round.at));
    return sql_next_row(sql, row) ? sql_column_json(row, 0) : NULL;
}

static json_t *hold_to_json(struct sql *sql, const struct job_hold *hold) {
    json_auto_t *before = hold_find_others(sql, hold, EVENT_RELEASE, hold->before.at, hold->since);
    json_auto_t *after = hold_find_others(sql, hold, EVENT_HOLD, hold->until, hold->after.at);
    // clang-format off
    return json_pack("{ss ss ss? so so so? so? sI sI so so so? so?}",
        "owner", hold->owner,
        "gpu", hold->id,
        "uuid", *hold->uuid ? hold->uuid : NULL,
        "since", time_to_json(history_clock_to_wall(sql, hold->since)),
        "until", time_to_json(history_clock_to_wall(sql, hold->until)),
        "round_before", round_ref_to_json(sql, hold->gpu, hold->before),
        "round_after", round_ref_to_json(sql, hold->gpu, hold->after),
        "holds_before", (json_int_t)json_array_size(before),
        "holds_after", (json_int_t)json_array_size(after),
        "shared_with", hold_find_sharers(sql, hold),
        "job_checks", job_checks_sum(sql, hold->gpu, hold->since, hold->until),
        "counts_before", cards_find_counts(sql, hold->gpu, hold->since),
        "counts_after", hold_find_counts_after(sql, hold));
    // clang-format on
}

// Returns the range of job names that match `prefix` and `name`, where a trailing '*' matches any
// ending. The range then ends at the byte 0xff, which sorts after all UTF-8 text.
static struct owner_range owner_range_of(const char *prefix, const char *name) {
    struct owner_range owners;
    TEXT_FORMAT(owners.first, "%s%s", prefix, name);
    TEXT_SET(owners.last, owners.first);
    const size_t length = strlen(owners.first);
    if (length > 0 && owners.first[length - 1] == '*') {
        owners.first[length - 1] = '\0';
        owners.last[length - 1] = '\xff';
    }
    return owners;
}

// Reads the matching jobs' reservations of GPUs into `holds`, and returns their number. `holds`
// must have room for one more than the query's limit.
static size_t holds_read(struct sql *sql, const struct history_query *query,
                         struct time_range range, const struct owner_range *owners,
                         struct job_hold *holds) {
    size_t count = 0;
    SQL_ROWS *rows =
        SQL_QUERY(sql,
                  "SELECT gpu, at, id, uuid, message FROM (SELECT gpu, at, message" OF_OWNERS
                  " AND kind = ? AND at <= ? AND gpu IN named ORDER BY at DESC LIMIT ?)"
                  " JOIN gpus ON key = gpu ORDER BY at DESC",
                  SQL_TEXT(owners->first), SQL_TEXT(owners->last), SQL_KIND(EVENT_HOLD),
                  SQL_INT(range.last), SQL_INT(query->limit + 1));
    while (sql_next_row(sql, rows)) {
        struct job_hold hold = {.gpu = sql_column_count(rows, 0),
                                .since = sql_column_count(rows, 1)};
        TEXT_SET(hold.id, sql_column_text(rows, 2));
        TEXT_SET(hold.uuid, sql_column_text(rows, 3));
        TEXT_SET(hold.owner, sql_column_text(rows, 4));
        hold.until = hold_find_end(sql, &hold);
        // If a job reserved the same GPU twice before releasing it, merge the two into one
        // reservation.
        size_t later = count;
        while (later > 0 && (holds[later - 1].gpu != hold.gpu ||
                             strcmp(holds[later - 1].owner, hold.owner) != 0))
            later--;
        if (later > 0 && holds[later - 1].until == hold.until)
            holds[later - 1].since = hold.since;
        else if (hold.until >= range.first)
            holds[count++] = hold;
    }
    return count;
}

// Sorts the newest first, and by PCI address within the same second.
static int holds_compare(const void *one, const void *other) {
    const struct job_hold *a = one, *b = other;
    if (a->since / SECOND != b->since / SECOND)
        return a->since < b->since ? 1 : -1;
    return strcmp(a->id, b->id) ?: (a->since < b->since) - (a->since > b->since);
}

json_t *job_find_holds(struct sql *sql, const struct history_query *query,
                       struct time_range range) {
    struct owner_range owners = owner_range_of("", query->owner);
    if (SQL_NUMBER(sql, "SELECT 1" OF_OWNERS, SQL_TEXT(owners.first), SQL_TEXT(owners.last)) != 1)
        owners = owner_range_of(SLURM_PREFIX, query->owner);
    sql_run_script(sql, "CREATE TEMP TABLE spans (list, gpu, first, last,"
                        " UNIQUE (list, gpu, first, last))");
    // malloc and not calloc, so that the unused part of a large array never takes up real memory.
    CLEANUP(freep) struct job_hold *holds = malloc(((size_t)query->limit + 1) * sizeof *holds);
    if (!holds) {
        sql_set_result(sql, SQLITE_NOMEM);
        return NULL;
    }
    const size_t count = holds_read(sql, query, range, &owners, holds);
    qsort(holds, count, sizeof *holds, holds_compare);
    json_t *list = json_array();
    for (struct job_hold *hold = holds; hold < holds + count; hold++) {
        hold->before = find_nearest_round(sql, hold->gpu, hold->since, false);
        hold->after = find_nearest_round(sql, hold->gpu, hold->until, true);
        hold_add_spans(sql, hold);
        if (json_array_append_new(list, hold_to_json(sql, hold)) < 0)
            sql_set_result(sql, SQLITE_NOMEM);
    }
    return list;
}
