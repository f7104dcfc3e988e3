// A burn runs in time slices, each a fraction of a second of one phase with its own seed. A slice's
// tests are those of a round with that level and seed, so `gpuvet run` can replay one that failed.
#pragma once

#include "worker/round.h"

struct burn_slice {
    const struct device *device;
    enum burn_phase phase;
    double phase_ends;
    struct probe_request request;
    struct plan plans[PROBE_COUNT];
};

// Those of the `live` probes that a phase runs.
probe_set slice_probes(enum burn_phase phase, probe_set live);

// Makes a slice's plans and runs their references. It uses no GPU, and may run on any thread.
void *slice_prepare(void *argument);

void slice_clear(struct burn_slice *slice);
