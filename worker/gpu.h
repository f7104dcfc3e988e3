// The worker's GPU: finds the one that was asked for, and tells the supervisor what it is doing.
#pragma once

#include "probes/harness/device.h"

// Finds the GPU asked for and fills in its traits. This makes no context yet.
bool worker_find_gpu(struct device *device, const struct probe_request *request);

void worker_describe_gpu(const struct device *device);

// The worker's final message: the first failure, or that it is done.
struct end_message worker_ending(const struct device *device);
