// Counts jobs' checks for the history. A job may report every few seconds for weeks, so a GPU has
// one entry for each stretch between holds and releases, of at most a day, which is kept up to
// date.
#pragma once

#include "daemon/context.h"

void job_tally_add(struct daemon *daemon, const struct gpu *gpu,
                   const struct received_report *received);

// Call it when the GPU is held or released, so that no entry mixes two jobs' checks.
void job_tally_split(struct daemon *daemon, const struct gpu *gpu);

// Writes the counts that have changed, unless they were written less than `interval` ago.
void job_tally_write(struct daemon *daemon, int64_t interval);

// Writes all counts, and frees them.
void job_tally_stop(struct daemon *daemon);
