// One round on one GPU: each probe asked for, in order, with a message for each.
#pragma once

#include "probes/harness/run.h"

// Sends every message of the round but its last, which it leaves in `end`. Call it once.
void round_run(const struct probe_request *request, struct end_message *end);

// The state of a round. A burn uses it too, through the functions below.

struct round_context {
    const struct probe_request *request;
    struct device device;
    struct unit_log unit_log;
    struct measurements measurements;
};

// Finds and opens the GPU. `prepare(argument)` runs meanwhile, once the GPU's traits are known.
bool round_open(struct round_context *round, const struct probe_request *request,
                void *(*prepare)(void *), void *argument);

// Makes the plan of probe `id`, without running its references yet.
void round_plan(const struct probe_request *request, const struct device *device, enum probe_id id,
                struct plan *plan);

// Tells the supervisor that probe `id` is starting, and returns its initial state.
struct probe_run round_begin_probe(struct round_context *round, enum probe_id id);
struct probe_report round_run_probe(struct round_context *round, enum probe_id id,
                                    struct plan *plan);

void round_send_measurements(struct round_context *round);
