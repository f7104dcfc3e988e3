// Several launches for the price of one wait and one copy back.
#pragma once

#include "probes/harness/trial.h"

enum { BATCH_LAUNCHES = 64 };

struct launch {
    struct planned_trial *planned;
    dim3 grid;
    uint32_t warps_per_block;
    struct kernel_args args;
    // On the host, from when the batch has run until another does.
    const uint64_t *digests;
    const struct warp_record *warps;
};

size_t launch_scratch_bytes(const struct launch *launch);

struct batch {
    struct device *device;
    struct launch launches[BATCH_LAUNCHES];
    size_t count;
    uint64_t threads;
    double seconds; // on the GPU
};

// Each further `attempt` at a trial asks for more blocks, which stay longer. Returns false,
// having added nothing, if the batch is full or the device has failed.
bool batch_add(struct batch *batch, struct planned_trial *planned, uint32_t attempt);

// With `corrupt`, one digest of the first launch that has any is spoilt before it is read back.
bool batch_run(struct batch *batch, bool corrupt);
