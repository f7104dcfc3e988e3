// Decides the verdict on a GPU from its record, and on the node from its GPUs' verdicts.
// These functions change nothing; evaluate.h publishes their results.
#pragma once

#include "monitor/node.h"

struct verdict decide_gpu_verdict(const struct node *node, const struct gpu *gpu,
                                  struct moment now);

// Whether the GPU has failed, but does not count because the settings leave it out.
bool decide_excluded_failure(const struct node *node, const struct gpu *gpu,
                             struct verdict *verdict);

// Returns true if the verdict is the node's own, and false if it is that of its worst GPU.
bool decide_node_verdict(const struct node *node, struct verdict *verdict);
