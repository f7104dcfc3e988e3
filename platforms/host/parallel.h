// Inspects all GPUs in parallel, so that a driver call that blocks for one GPU does not hold up the
// others.
#pragma once

#include "platforms/host/inspection.h"

// Well within a worker's default deadline, and far beyond what a loaded driver takes.
enum { GPU_INSPECTION_TIMEOUT_MS = 30000 };

typedef void gpu_inspector(const void *context, int position, struct gpu_inspection *gpu);

// Calls `inspect` for each GPU on its own thread. If a call times out, its GPU is marked missing
// and its thread is abandoned, so `context` must last as long as the process.
void inspect_in_parallel(struct platform_inspection *inspection, gpu_inspector *inspect,
                         const void *context, int timeout_ms);
