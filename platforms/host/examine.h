// Asking about all GPUs at once, so that one that blocks its caller hides no other.
#pragma once

#include "platforms/host/inspection.h"

// Well within a worker's default deadline, and far beyond what a loaded driver takes.
enum { EXAMINE_TIMEOUT_MS = 30000 };

typedef void gpu_examiner(const void *context, int position, struct gpu_inspection *gpu);

// Calls `examine` for each GPU on a thread of its own. A GPU whose call has not returned in time
// is missing, and its thread is left behind, so `context` must last as long as the process.
void examine_gpus(struct inspection *inspection, gpu_examiner *examine, const void *context,
                  int timeout_ms);
