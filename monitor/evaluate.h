// Updates the findings after any event, and publishes the verdicts that follow from them.
#pragma once

#include "monitor/node.h"

// Brings every verdict up to date, and puts each change in the node's log.
void evaluate_node(struct node *node, struct moment now);

// Everything up to `revision` has been written to disk, or writing it has failed.
void evaluate_mark_saved(struct node *node, int64_t revision);

// Whether a failure is waiting for the disk before it is announced.
bool evaluate_awaits_disk(const struct node *node);
