// A probe: trials for the harness to run, and what it takes to write their references.
#pragma once

#include "probes/harness/expect.h"
#include "probes/harness/run.h"
#include "probes/harness/saturation.h"
#include "probes/harness/shapes.h"

struct probe {
    // Adds the probe's trials. It uses no GPU, so their references are ready when the GPU is open.
    void (*plan)(struct plan *plan);
    // Anything that must ask the GPU first, or is no trial. Runs once the plan has passed.
    void (*run)(struct probe_run *run);
    bool run_injects_fault; // in a selftest `run` follows the plan's caught plant, with one of its
                            // own
    bool cooperative;
    // An upgrade brought it, so it must not drain a fleet of GPUs on which it has never run.
    bool is_new;
};

#define X(name) extern const struct probe name##_probe;
PROBE_LIST(X)
#undef X
