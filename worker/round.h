// One round on one GPU: each probe asked for, in order, with a message for each.
#pragma once

#include "probes/harness/round.h"

// Sends every message of the round but its last, which it leaves in `end`. Call it once.
void round_run(const struct probe_request *request, struct end_message *end);

// Finds and opens the GPU. `prepare(argument)` runs meanwhile, once the GPU's traits are known.
bool round_open(struct round_context *round, const struct probe_request *request,
                void *(*prepare)(void *), void *argument);

void round_send_measurements(struct round_context *round);
