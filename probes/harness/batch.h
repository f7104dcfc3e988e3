// Several launches for the price of one wait and one copy back.
#pragma once

#include <string.h>

#include "probes/harness/plan.h"

enum { BATCH_LAUNCHES = DEVICE_MARKS / 2 };

struct launch {
    struct planned_test *planned;
    dim3 grid;
    uint32_t warps_per_block;
    struct kernel_args args;
    // On the host, from when the batch has run until another does.
    const uint64_t *digests;
    const struct warp_record *warps;
    const uint64_t *traced; // what `args.trace` kept for the trial's anchors
    double seconds;         // if the trial has a rate
};

static inline const uint64_t *launch_digests(const struct launch *launch, uint32_t block) {
    return launch->digests + (size_t)block * volume(launch->planned->test.block);
}

static inline bool launch_block_gave(const struct launch *launch, uint32_t block,
                                     const uint64_t *digests) {
    return memcmp(launch_digests(launch, block), digests,
                  volume(launch->planned->test.block) * sizeof *digests) == 0;
}

static inline const struct warp_record *launch_warps(const struct launch *launch, uint32_t block) {
    return launch->warps + (size_t)block * launch->warps_per_block;
}

// The unit on which all of a block ran, or UNKNOWN.
static inline int32_t launch_unit(const struct launch *launch, uint32_t block) {
    return block_unit(launch_warps(launch, block), launch->warps_per_block);
}

size_t launch_scratch_bytes(const struct launch *launch);

struct batch {
    struct device *device;
    struct launch launches[BATCH_LAUNCHES];
    size_t count;
    uint64_t threads;
    size_t bytes;   // of inputs and results
    double seconds; // on the GPU
};

// Each further `attempt` at a trial asks for more blocks, which stay longer. Returns false,
// having added nothing, if the batch is full or the device has failed.
bool batch_add(struct batch *batch, struct planned_test *planned, uint32_t attempt);

bool batch_run(struct batch *batch);
