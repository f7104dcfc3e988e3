// The rules that turn what is known of a GPU into its state, and the GPUs' states into the node's.
#pragma once

#include "monitor/node.h"

// Brings every verdict up to date, and tells the observer of those that changed.
void health_review(struct node *node, struct moment now);

// Everything up to `revision` is on disk, or will not get there.
void health_take_saved(struct node *node, int64_t revision);

// Each says whether it applies, and if so gives the verdict.
bool find_pause(const struct node *node, struct verdict *verdict);
// Something that keeps any round from being tried, and is no fault of the GPU.
bool find_obstacle(const struct node *node, const struct gpu *gpu, struct verdict *verdict);
