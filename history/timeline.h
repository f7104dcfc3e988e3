// Merges events, findings, driver events and changes into one list in words, folding those that
// repeat. `gpuvet history`, `gpuvet report` and the status page all print this list.
#pragma once

#include <stdio.h>

#include "history/query.h"
#include "history/sql.h"

// Start with only `sql` set.
struct timeline {
    struct sql *sql;
    struct timeline_item *items;
    size_t count, capacity;
    json_t *groups;      // finds the item that an entry is folded into
    int64_t hold_second; // the time of the last hold or release that was added
};

static inline bool timeline_includes(enum history_list list) {
    return list == LIST_EVENTS || list == LIST_FINDINGS || list == LIST_DRIVER_EVENTS ||
           list == LIST_CHANGES;
}

// Takes the entries as they are served: one list after another, each newest first. `at` is the
// history's own time, which orders them.
void timeline_add(struct timeline *timeline, enum history_list list, int64_t at,
                  const json_t *entry);

// Notes that the query's limit cut off the list that was added last.
void timeline_mark_truncated(struct timeline *timeline);

// Writes the items as JSON, newest first and joined by commas.
void timeline_write(struct timeline *timeline, FILE *out);
void timeline_release(struct timeline *timeline);
