// A burn's memory tests. They hold all free device memory, and either sweep it with patterns or
// copy it back and forth while other kernels run.
#pragma once

#include "probes/harness/run.h"
#include "worker/burn/pattern.h"

enum { MAX_REGIONS = 512 };

struct burn_memory {
    struct device *device;
    size_t limit;
    struct memory_region regions[MAX_REGIONS];
    size_t count;
    size_t kept; // regions always held; the rest are freed between sweeps, for the probes
    uint32_t sweeps;
    size_t tested_bytes;

    hipStream_t side;
    hipEvent_t copied;
    struct pattern traffic;
    int round_trips; // in a slice
};

// Call it once the probes have run, so that their code is loaded and the workspace has its size.
bool memory_open(struct burn_memory *memory, struct device *device,
                 const struct probe_request *request);

// With `all`, allocates the remaining free memory for sweeps. Otherwise frees that part again.
bool memory_hold_all(struct burn_memory *memory, bool all);

// The next three functions put their results in `run`, as a probe does.

// Writes and checks a pattern and its inverse in all held memory. For a selftest, `planted` is not
// NULL: a bit is flipped before the check, and its offset is written there.
void memory_sweep(struct burn_memory *memory, struct probe_run *run, char planted[GPU_NAME_SIZE]);

// Start copies on a separate stream, and later wait for them and check the data.
void memory_start_traffic(struct burn_memory *memory, struct probe_run *run);
void memory_end_traffic(struct burn_memory *memory, struct probe_run *run);
