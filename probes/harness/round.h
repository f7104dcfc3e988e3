// A round of probes on one open GPU. The worker's rounds and burns use it, and so does libgpuvet.
#pragma once

#include "probes/harness/run.h"

struct round_context {
    const struct probe_request *request;
    struct device device;
    struct unit_log unit_log;
    struct measurements measurements;
};

// Loads every kernel now. A later load could wait for all work on the GPU.
bool round_load_kernels(struct device *device);

probe_set round_cooperative_probes(void);

// Forgets what earlier rounds found. The device stays as it is.
void round_begin(struct round_context *round, const struct probe_request *request);

// Makes the plan of probe `id`, without running its references yet. It reads only the device's
// traits, and may run on any thread.
void round_plan(const struct probe_request *request, const struct device *device, enum probe_id id,
                struct plan *plan);

// Notes that probe `id` is starting, and returns its initial state.
struct probe_run round_begin_probe(struct round_context *round, enum probe_id id);
struct probe_report round_run_probe(struct round_context *round, enum probe_id id,
                                    struct plan *plan);
