// The link test that ends a burn: copies within each GPU, between it and the host, and between each
// pair with peer access. They run one at a time, and each has new data and is checked and timed.
#pragma once

#include "common/protocol.h"

// Sends every message but the last, which it leaves in `end`. Call it once.
void links_run(const struct probe_request *request, struct end_message *end);
