#include "history/clock.h"

// The wall clock and the monotonic clock are not read at the same instant, so a smaller change in
// their difference does not count as the wall clock being set.
#define MIN_STEP (50 * MILLISECOND)
// Our monotonic time continues across reboots through the stored verdicts, so it jumps if those are
// lost or replaced. A longer gap than this is believed only as far as the wall clock confirms it.
#define MAX_UNCONFIRMED_GAP HOUR

// Returns the time of the newest row up to `until`, or UNKNOWN. Driver events are left out, because
// their times come from the driver and do not show that the daemon was running.
int64_t history_find_last_entry(struct sql *sql, int64_t until) {
    static const char *const tables[] = {"rounds", "events", "changes", "findings", "counts"};
    int64_t last = UNKNOWN;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        char text[64];
        TEXT_FORMAT(text, "SELECT max(at) FROM %s WHERE at <= ?", tables[i]);
        last = max64(last, SQL_NUMBER(sql, text, SQL_INT(until)));
    }
    return last;
}

// Records the offsets of the wall and monotonic clocks from the history's own time, for rows from
// `since` on. `at` is the history's time for the moment `now`, and is returned.
static int64_t begin_period(struct sql *sql, int64_t since, int64_t at, struct moment now) {
    SQL_EXECUTE(sql, "INSERT INTO clock VALUES (?, ?, ?, ?)", SQL_INT(since),
                SQL_INT(now.wall - at), SQL_INT(at - now.steady), SQL_INT(at));
    return at;
}

// Starts the history's own clock. Files from earlier releases dated their rows by the wall clock,
// so the new clock continues from the last such row.
static int64_t begin_first_period(struct sql *sql, struct moment now) {
    const int64_t last = history_find_last_entry(sql, now.wall);
    const int64_t at =
        last == UNKNOWN ? now.wall : last + max64(downtime_between(last, now.wall), 1);
    return begin_period(sql, min64(last + 1, at), at, now);
}

int64_t history_clock_advance(struct sql *sql, struct moment now) {
    SQL_ROWS *period =
        SQL_QUERY(sql, "SELECT since, skew, base, until FROM clock ORDER BY since DESC");
    if (!sql_next_row(sql, period))
        return begin_first_period(sql, now);
    const int64_t until = sqlite3_column_int64(period, 3);
    const int64_t by_steady = now.steady + sqlite3_column_int64(period, 2);
    const int64_t by_wall = now.wall - sqlite3_column_int64(period, 1);
    if (llabs(by_wall - by_steady) >= MIN_STEP) {
        const int64_t latest = max64(by_wall, until + MAX_UNCONFIRMED_GAP);
        return begin_period(sql, until + 1, max64(min64(by_steady, latest), until + 1), now);
    }
    SQL_EXECUTE(sql, "UPDATE clock SET until = max(until, ?) WHERE since = ?", SQL_INT(by_steady),
                SQL_INT(sqlite3_column_int64(period, 0)));
    return by_steady;
}

int64_t history_clock_to_wall(struct sql *sql, int64_t at) {
    return at == UNKNOWN || at == NEVER ? UNKNOWN
                                        : SQL_NUMBER(sql, "SELECT " SQL_WALL("?1"), SQL_INT(at));
}

// Extends `range` by the part of `window` that lies between `since` and `until`. In that period the
// wall clock, which `window` uses, was `skew` ahead of the rows' times.
static void range_add_period(struct time_range *range, struct window window, int64_t since,
                             int64_t until, int64_t skew) {
    const int64_t first = max64(since, window.since > 0 ? time_after(window.since, -skew) : 0);
    const int64_t last =
        min64(until, window.until < NEVER ? time_after(window.until, -skew) : NEVER);
    if (first > last)
        return;
    if (range->first > range->last)
        range->first = first;
    else
        range->has_gaps |= first > range->last + 1;
    range->last = last;
}

struct time_range history_clock_find_range(struct sql *sql, struct window window) {
    struct time_range range = {.first = 0, .last = UNKNOWN};
    int64_t since = 0, skew = 0;
    SQL_ROWS *periods = SQL_QUERY(sql, "SELECT since, skew FROM clock ORDER BY since");
    while (sql_next_row(sql, periods)) {
        range_add_period(&range, window, since, sqlite3_column_int64(periods, 0) - 1, skew);
        since = sqlite3_column_int64(periods, 0);
        skew = sqlite3_column_int64(periods, 1);
    }
    range_add_period(&range, window, since, NEVER, skew);
    return range;
}
