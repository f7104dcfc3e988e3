// What a probe defines: a plan of kernel tests for the harness to run, and optionally code of its
// own.
#pragma once

#include "probes/harness/expect.h"
#include "probes/harness/run.h"
#include "probes/harness/saturation.h"
#include "probes/harness/shapes.h"

struct probe {
    // Adds the probe's tests. It must not use the GPU, because it runs while the GPU is being
    // opened.
    void (*plan)(struct plan *plan);
    // Optional: work that must query the GPU first, or does not fit a kernel test. Runs after the
    // plan has passed.
    void (*run)(struct probe_run *run);
    bool run_injects_fault; // in a selftest, `run` injects a second fault of its own
    bool cooperative;
    // The probe was added after the first release. On an architecture where it is not validated, a
    // failure on all units is only advisory, so that an upgrade cannot drain a healthy fleet.
    bool is_new;
};

#define X(name) extern const struct probe name##_probe;
PROBE_LIST(X)
#undef X
