// Tries the probes in a child process, gpuvet-trial, on an architecture that has not validated
// them. A kernel that crashes there does not take the job along.
#pragma once

#include "common/gpu.h"
#include "common/round.h"

// The child sends one of these when it has opened the GPU or failed to, and one after each probe.
struct trial_message {
    struct gpu_identity gpu; // in the first: the one that it has opened
    int64_t seed;
    bool repeated;              // a wrong result recurred
    struct probe_report report; // in the first: RESULT_PASS, or why the GPU cannot be opened
};

struct trial {
    probe_set usable;
    char problem[MESSAGE_SIZE]; // why the first of the others was left out
    struct trial_message wrong; // the first wrong result that points to a fault, if RESULT_FAIL
};

static inline bool trial_found_fault(const struct trial *trial) {
    return trial->wrong.report.result == RESULT_FAIL;
}

// `device` is the job's number for `gpu`. `runtime_file` is a library for the child to load first,
// or "".
void trial_run(struct trial *trial, int device, const struct gpu_identity *gpu, probe_set probes,
               const char *runtime_file);

// In the child. Exits if the job has gone.
void trial_send(const struct trial_message *message);
