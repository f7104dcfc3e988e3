// The rules that turn what is known of a GPU into its state, and the GPUs' states into the node's.
#pragma once

#include "monitor/node.h"

// Brings every verdict up to date, and tells the observer of all that has changed.
void evaluate_node(struct node *node, struct moment now);

// Everything up to `revision` is on disk, or will not get there.
void evaluate_mark_saved(struct node *node, int64_t revision);

// Whether a failure is waiting for the disk before it is announced.
bool evaluate_awaits_disk(const struct node *node);
