// A burn on one GPU: slice after slice, until its time is up or a result is wrong.
#pragma once

#include "common/protocol.h"

// Sends every message of the burn but its last, which it leaves in `end`. Call it once.
void burn_run(const struct probe_request *request, struct end_message *end);
