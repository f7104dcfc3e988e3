// Asking about all GPUs at once, so that one that blocks its caller hides no other.
#pragma once

#include "platforms/host/inspection.h"

// Well within a worker's default deadline, and far beyond what a loaded driver takes.
enum { GPU_INSPECTION_TIMEOUT_MS = 30000 };

typedef void gpu_inspector(const void *context, int position, struct gpu_inspection *gpu);

// Calls `inspect` for each GPU on a thread of its own. A GPU whose call has not returned in time
// is missing, and its thread is left behind, so `context` must last as long as the process.
void inspect_in_parallel(struct platform_inspection *inspection, gpu_inspector *inspect,
                         const void *context, int timeout_ms);
