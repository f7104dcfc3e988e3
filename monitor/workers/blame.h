// Whose doing it is when a round does not complete: the GPU's, a job's or the host's. This is
// decided once, from what was true when the worker ended, and stands as the round's `finish`.
#pragma once

#include "monitor/workers/probing.h"
#include "monitor/workers/process_end.h"

// What the first inspection after a breakdown found. A hold or a pause explains nothing: each
// stops a round before it lets anyone else at the GPU.
struct scene {
    bool inspected;           // false if none will come
    bool busy, owner_unseen;  // as in `struct gpu_inspection`
    bool hive_was_reset;      // by another GPU, during the round
    const char *host_trouble; // what now keeps every worker from the GPU, or NULL
};

void round_classify_worker_end(struct round *round, const struct process_end *end);

// Whether the GPU stands accused of what a job or the host could also have done.
bool round_needs_diagnosis(const struct round *round);
void round_diagnose(struct round *round, const struct scene *scene);

// Whether a worker that cannot be killed after this round fails its GPU, or only degrades it.
bool round_blames_gpu_for_stuck_worker(const struct round *round);
