// Matches the GPUs that an inspection found with those already known, even after a card has moved
// to another slot or been repartitioned.
#pragma once

#include "monitor/node.h"
#include "monitor/workers/inspection.h"

struct pairing {
    const struct inspection *inspection;
    struct gpu *known[MAX_GPUS]; // NULL for one that is new
    bool is_new[MAX_GPUS];
};

// Then neither its UUID nor its partitions are known.
bool is_seen_only_on_bus(const struct gpu_inspection *found);

void pair_known_gpus(const struct node *node, struct pairing *pairing);

// Adds the unmatched GPUs to the node. Each inherits from the known GPUs that it replaces.
void pair_new_gpus(struct node *node, struct pairing *pairing, struct moment now);

// Whether a known GPU is of the inspection's platform, and matches nothing that it found.
bool is_unpaired(const struct pairing *pairing, const struct gpu *gpu);

// Retires an unpaired GPU that is not missing, but was repartitioned, replaced by another card or
// passed to a virtual machine. Returns whether it is retired, now or from before.
bool retire_if_replaced(const struct pairing *pairing, struct gpu *gpu);
