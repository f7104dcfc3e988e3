// Finds one job's holds, and the parts of the history that belong to each.
#pragma once

#include "history/clock.h"
#include "history/query.h"

// Returns the holds of `query->owner` on the GPUs in the temporary table `named`, newest first, as
// they are served. There may be one more than the limit. Also makes the temporary table
// spans (list, gpu, first, last), which has the time ranges of each list that belong to the job.
json_t *job_find_holds(struct sql *sql, const struct history_query *query, struct time_range range);

// A sorted list of all who held the GPU at that time, out of `unreleased` and those released since.
json_t *job_find_owners(struct sql *sql, int64_t gpu, int64_t at, const json_t *unreleased);
