// Runs several kernel launches as a batch, with one wait for the GPU and one copy of their results.
#pragma once

#include <string.h>

#include "probes/harness/plan.h"

enum { BATCH_LAUNCHES = DEVICE_MARKS / 2 };

struct launch {
    struct planned_test *planned;
    const struct platform_traits *platform;
    dim3 grid;
    uint32_t warps_per_block;
    struct kernel_args args;
    // Host copies of the results, valid until the next batch runs.
    const uint64_t *digests;
    const struct warp_record *warps;
    const uint64_t *traced; // raw results, for the spot checks
    double seconds;         // if the test has a rate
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
    return block_unit(launch->platform, launch_warps(launch, block), launch->warps_per_block);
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

// Adds a launch of `planned`. A higher `attempt` uses more blocks that run for longer, to reach
// more units. Returns false, having added nothing, if the batch is full or the device has failed.
bool batch_add(struct batch *batch, struct planned_test *planned, uint32_t attempt);

bool batch_run(struct batch *batch);
