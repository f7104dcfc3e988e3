// One round on one GPU: each probe asked for, in order, with a message for each.
#pragma once

#include "common/protocol.h"

// Sends every message of the round but its last, which it leaves in `end`. Call it once.
void round_run(const struct probe_request *request, struct end_message *end);
