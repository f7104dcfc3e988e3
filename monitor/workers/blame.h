// Decides whether the GPU, a job or the host caused a round to end early. This is decided once,
// from what was true when the worker ended, and is kept as the round's `ending`.
#pragma once

#include "monitor/node.h"
#include "monitor/workers/process_end.h"

// Sets the round's ending and message from what its worker reported and how the process ended.
void round_classify_worker_end(struct round *round, const struct process_end *end);

// Whether a job or the host could also have caused this ending, so that an inspection must decide.
bool round_needs_diagnosis(const struct round *round);
// Changes the ending of `gpu->round` to ENDING_YIELDED if the first inspection after it shows a
// cause other than the GPU. `inspected` is false if none will run, as during a pause.
void round_diagnose(const struct node *node, struct gpu *gpu, bool inspected);

// Whether a worker that cannot be killed after this round fails its GPU, or only degrades it.
bool round_blames_gpu_for_stuck_worker(const struct round *round);
