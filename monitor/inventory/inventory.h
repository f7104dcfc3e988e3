// Which GPUs a node has. A GPU's record follows its card across slots and partition modes.
#pragma once

#include "monitor/node.h"
#include "monitor/workers/inspection.h"

// Notes which GPUs have a worker of ours that the inspection may take for a job.
void inventory_begin_inspection(struct node *node, enum platform platform);
// Brings the GPUs of the inspection's platform up to date with it.
void inventory_apply_inspection(struct node *node, const struct inspection *inspection,
                                struct moment now);

// Takes what `gpu->round`, which is over, has shown of the GPU's being there.
void inventory_apply_round(struct gpu *gpu, struct moment now);

// For a GPU whose driver will not be asked again, since its inspector cannot be killed.
void inventory_expire_grace(const struct node *node, struct gpu *gpu, struct moment now);

// For the end of a pause: nothing is known of what happened meanwhile.
void inventory_resume(struct node *node);

// Retires a missing GPU that is no longer on the bus.
void inventory_clear(struct gpu *gpu);

// When the GPUs of a driver that is away are missing; NEVER while it is not.
int64_t grace_end(const struct node *node, enum platform platform);
bool is_in_grace(const struct node *node, enum platform platform, struct moment now);
