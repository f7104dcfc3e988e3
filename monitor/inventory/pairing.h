// Which card is which. A card is its UUID, or its address where none can be read, and a partition
// adds its number. This matches an inspection's GPUs with the node's records wherever the cards
// have moved, and is the one place that hands over what belongs to a slot.
#pragma once

#include "monitor/node.h"
#include "monitor/workers/inspection.h"

// Then neither its UUID nor its partitions are known.
bool is_seen_only_on_bus(const struct gpu_inspection *found);

// Sets `known` to the record of each GPU that the inspection found; NULL without memory. Adds the
// new ones, and retires those that were repartitioned, replaced or pushed out of their address.
// Any other record that is not in `known` is of a GPU that has gone missing.
void pairing_apply(struct node *node, const struct inspection *inspection,
                   struct gpu *known[MAX_GPUS], struct moment now);

// The record of the GPU with this UUID and partition, wherever it is or was; NULL if there is none.
struct gpu *pairing_find(const struct node *node, const struct gpu_identity *identity);
