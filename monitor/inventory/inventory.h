// Keeps the node's list of GPUs up to date from inspections. A GPU's record follows its card across
// slots and partition modes.
#pragma once

#include "monitor/node.h"
#include "monitor/workers/inspection.h"

// Notes which GPUs have one of our workers, which the inspection could mistake for a job.
void inventory_begin_inspection(struct node *node, enum platform platform, struct moment now);
// Brings the GPUs of the inspection's platform up to date with it.
void inventory_apply_inspection(struct node *node, const struct inspection *inspection,
                                struct moment now);

// Opens or closes `missing`, by whether the finished `gpu->round` could find the GPU.
void inventory_apply_round(struct gpu *gpu, struct moment now);

// Opens `missing` once gpus.driver_grace is over. For when no inspection will come to do that,
// because the inspector cannot be killed.
void inventory_expire_grace(const struct node *node, struct gpu *gpu, struct moment now);

// Cards may change places during a pause, since nothing is inspected.
void inventory_pause(struct node *node);

// Restarts the timers and dropout detection after a pause, during which nothing was inspected.
void inventory_resume(struct node *node);

// Retires a missing GPU that is no longer on the bus, or whose address another card has.
void inventory_clear(struct gpu *gpu);

// When gpus.driver_grace ends for an unavailable driver, making its GPUs missing. NEVER if it is
// up.
int64_t driver_grace_end(const struct node *node, enum platform platform);
bool driver_is_in_grace(const struct node *node, enum platform platform, struct moment now);
