// Which GPU is worst. The node's verdict and its advice follow this order, and clients read it as
// `rank` in the status document.
#pragma once

#include "monitor/node.h"

// The watched GPUs, worst first: by the reason of their verdict, and then by id.
struct ranking {
    const struct gpu *gpus[MAX_KNOWN_GPUS];
    int32_t count;
};

void ranking_init(struct ranking *ranking, const struct node *node);

// 0 for the worst GPU. `gpu` must be a watched one.
int32_t ranking_position(const struct ranking *ranking, const struct gpu *gpu);
