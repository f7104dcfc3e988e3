// How fast a GPU was in a burn, and whether that is slower than others of its model.
#pragma once

#include "common/gpu.h"

struct throughput {
    struct gpu_identity identity;
    struct readings readings;
    double cycles;
    json_t *rates;               // by name
    char runtime[GPU_NAME_SIZE]; // only in a baseline
};

// The GPUs to which one is held.
struct peers {
    const struct throughput *list; // may include that GPU
    int32_t count;
    // A node's own GPUs may have different power limits or slots by design, so only those with
    // equal limits compare. A node must match a baseline whatever its limits are.
    bool is_baseline;
};

// Whether `throughput` is far below the median of its model. If so, `message` says how.
bool throughput_is_slow(const struct throughput *throughput, struct peers peers,
                        char message[MESSAGE_SIZE]);

// Lists the rates that only one side has, or has under the same limits. Returns false for none.
bool throughput_list_uncompared(const struct throughput *throughput, struct peers peers,
                                char names[MESSAGE_SIZE]);
