// Decides whether the GPU, a job or the host caused a round to end early. This is decided once,
// from what was true when the worker ended, and is kept as the round's `ending`.
#pragma once

#include "monitor/workers/probing.h"
#include "monitor/workers/process_end.h"

// What the first inspection after a hang, crash or error found. Holds and pauses are left out: they
// stop a round before anyone else gets the GPU, so they cannot have caused it to fail.
struct post_abort_inspection {
    bool inspected;           // false if no inspection will run, as during a pause
    bool busy, owner_unseen;  // as in `struct gpu_inspection`
    bool hive_was_reset;      // by another GPU, during the round
    const char *host_trouble; // why no worker can use the GPU now, or NULL
};

// Sets the round's ending and message from what its worker reported and how the process ended.
void round_classify_worker_end(struct round *round, const struct process_end *end);

// Whether a job or the host could also have caused this ending, so that an inspection must decide.
bool round_needs_diagnosis(const struct round *round);
// Changes the ending to ENDING_YIELDED if the inspection shows a cause other than the GPU.
void round_diagnose(struct round *round, const struct post_abort_inspection *after);

// Whether a worker that cannot be killed after this round fails its GPU, or only degrades it.
bool round_blames_gpu_for_stuck_worker(const struct round *round);
