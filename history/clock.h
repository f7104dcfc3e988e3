// The history's own time, which is the `at` of every row. It follows the steady clock, so order,
// ages and pruning are not disturbed by a step of the wall clock. The table `clock` says what the
// wall clock showed at each time, which is used only for labels and to find a query's window.
#pragma once

#include "history/sql.h"
#include "history/window.h"

// In SQL, the wall clock's time at `at`. The two are equal until the first step.
#define SQL_WALL(at)                                                                               \
    "(" at " + ifnull((SELECT skew FROM clock WHERE since <= " at                                  \
    " ORDER BY since DESC LIMIT 1), 0))"

// The rows whose labels lie in a window.
struct time_range {
    int64_t first, last;
    bool has_gaps; // the wall clock left the window and came back, so not all in between belong
};

// The history's time at that moment. Records a step of the wall clock if there has been one.
int64_t history_clock_advance(struct sql *sql, struct moment now);

// UNKNOWN for UNKNOWN and NEVER.
int64_t history_clock_to_wall(struct sql *sql, int64_t at);
struct time_range history_clock_find_range(struct sql *sql, struct window window);

// The time of the last entry up to `until` that shows a running daemon, or UNKNOWN.
int64_t history_find_last_entry(struct sql *sql, int64_t until);
