// The counts of the checks that jobs ran themselves, which a job's story adds up.
#pragma once

#include "history/entry.h"
#include "history/sql.h"

// An entry that began at the same moment as an earlier one has later counts, and replaces it.
void job_checks_write(struct sql *sql, int64_t gpu, int64_t at, const struct history_entry *entry);

// The sum of the GPU's entries that began between the two times, as it is served.
json_t *job_checks_sum(struct sql *sql, int64_t gpu, int64_t first, int64_t last);
