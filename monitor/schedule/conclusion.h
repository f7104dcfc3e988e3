// Applies a finished or skipped round to its GPU: its health record, its retries and its totals.
#pragma once

#include "monitor/node.h"

// Call once `gpu->round` has its ending. A hang, crash or error is applied only after an
// inspection.
void gpu_end_round(struct node *node, struct gpu *gpu, struct moment now);

// Applies a round that was waiting for that inspection. `inspected` is false if none will run.
void gpu_diagnose_round(struct node *node, struct gpu *gpu, bool inspected, struct moment now);

// Skips the round that is due, and answers the requests up to `ticket`. `why` becomes the GPU's
// verdict for as long as it has no valid pass.
void gpu_skip_round(struct node *node, struct gpu *gpu, const struct verdict *why, int64_t ticket,
                    struct moment now);

// Whether the round under way must make way for a quick one that a client waits for.
bool gpu_round_delays_request(const struct gpu *gpu);
