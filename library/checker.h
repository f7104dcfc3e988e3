// One GPU that a job has opened for checks.
#pragma once

#include "library/backend.h"
#include "library/references.h"
#include "library/reporter.h"
#include "library/trial.h"
#include "platforms/guest.h"

struct checker {
    struct guest_gpu gpu;
    struct round_context round;
    struct references references;
    struct reporter reporter;
    struct trial trial; // where none was needed, all probes are usable
    void *own_buffer;
    size_t own_bytes;
    bool may_be_busy; // a check gave up, and the device's `stopped` event follows its work

    // The last check's result, and what that points to.
    struct gpuvet_result result;
    struct gpuvet_evidence evidence;
    struct probe_report wrong;
    char message[MESSAGE_SIZE], replay[PATH_MAX];
};
