// What the operator should do next, as a list of steps in order: {"text", "command"}, where the
// command may be null. It is decided only here; the terminal, the report and the page print it.
#pragma once

#include "monitor/ranking.h"

// Both return a new reference, or NULL without memory.
json_t *advice_for_gpu(const struct node *node, const struct gpu *gpu, struct moment now);

// The node's own steps, and then those of each GPU, worst first. Equal steps are merged, and each
// also has "gpus": the ids that it is for, which is empty for the node itself.
json_t *advice_for_node(const struct node *node, const struct ranking *ranking, struct moment now);
