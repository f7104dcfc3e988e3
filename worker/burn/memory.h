// All the memory that is free, held for as long as a burn lasts: swept with patterns, or copied to
// and fro beside other work.
#pragma once

#include "probes/harness/run.h"
#include "worker/burn/pattern.h"

enum { MAX_REGIONS = 512 };

struct burn_memory {
    struct device *device;
    size_t limit;
    struct memory_region regions[MAX_REGIONS];
    size_t count;
    size_t kept; // the others are held only for sweeps, since probes and their evidence need room
    uint32_t sweeps;
    size_t tested_bytes;

    hipStream_t side;
    hipEvent_t copied;
    struct pattern traffic;
    int round_trips; // in a turn
};

// Call it once the probes have run, so that their code is loaded and the workspace has its size.
bool memory_open(struct burn_memory *memory, struct device *device,
                 const struct probe_request *request);

// Takes the rest for sweeps, or gives it back.
bool memory_hold_all(struct burn_memory *memory, bool all);

// These three report to `run`, as a probe does.

// One pattern through everything that is held, and its inverse. Unless `planted` is NULL, a bit is
// flipped in between, and it is told where.
void memory_sweep(struct burn_memory *memory, struct probe_run *run, char planted[GPU_NAME_SIZE]);

// Copies that run on a stream of their own, between these two.
void memory_start_traffic(struct burn_memory *memory, struct probe_run *run);
void memory_end_traffic(struct burn_memory *memory, struct probe_run *run);
