// Decides who is to blame for work that went wrong: the GPU, a job, the host or its software. It
// serves rounds, burns, their links, and what `--record` brings.
#pragma once

#include "monitor/node.h"
#include "monitor/workers/process_end.h"

// Sets the round's ending and message from what its worker reported and how the process ended.
void round_classify_worker_end(struct round *round, const struct process_end *end);

// Whether a job or the host could also have caused this ending, so that an inspection must decide.
bool round_needs_diagnosis(const struct round *round);
// What other than the GPU explains a hang, crash or error of work that began at `started`, or NULL.
// It needs an inspection that began after the worker's end.
const char *find_other_cause(const struct node *node, const struct gpu *gpu, struct moment started);

// Counts a strike against the GPU; nothing else does. A `decisive` one needs no confirming, as it
// comes from a burn or was confirmed by another process, and becomes advisory if this node's
// settings say so.
void blame_gpu(const struct node *node, struct gpu *gpu, struct strike *strike, bool decisive,
               struct moment now);

// Blames an open wrong result on the card or on the software, by what the node's other GPUs show.
void blame_card_or_software(const struct node *node, struct gpu *gpu);

// Changes the ending of `gpu->round` to ENDING_YIELDED if the first inspection after it shows a
// cause other than the GPU. `inspected` is false if none will run, as during a pause.
void round_diagnose(const struct node *node, struct gpu *gpu, bool inspected);

// Whether a worker that cannot be killed after this round fails its GPU, or only degrades it.
bool round_blames_gpu_for_stuck_worker(const struct round *round);
