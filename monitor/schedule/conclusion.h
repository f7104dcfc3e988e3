// What a round that is over, or one that was skipped, means for its GPU.
#pragma once

#include "monitor/node.h"

// Takes `gpu->round` once it has its finish. A hang, crash or error waits for an inspection.
void gpu_end_round(struct node *node, struct gpu *gpu, struct moment now);

// Counts a round that has been waiting. `inspected` is false if nobody will look at the GPU.
void gpu_diagnose_round(struct node *node, struct gpu *gpu, bool inspected, struct moment now);

// Gives up the round that is due, and answers the requests up to `ticket`. `why` is a verdict that
// applies while no pass holds.
void gpu_skip_round(struct node *node, struct gpu *gpu, const struct verdict *why, int64_t ticket,
                    struct moment now);

// Whether a full round is to look for a wrong result, and could.
bool gpu_can_run_full_retry(const struct gpu *gpu);
