/* libgpuvet: checks a GPU from inside the job that uses it, in the job's own context.
 *
 *     char why[GPUVET_MESSAGE_SIZE];
 *     struct gpuvet *gpu = gpuvet_open(device, 0, why);
 *     ...
 *     const struct gpuvet_result *result = gpuvet_check(gpu, stream, NULL, 0, 0, 0);
 *     if (result->state == GPUVET_WRONG_RESULT) ...
 *
 * Build with `pkg-config --cflags --libs gpuvet`. The guide is jobs.md in gpuvet's manual.
 *
 * The library never exits or prints. It changes no environment, signal handler, locale, current
 * device, random state or floating-point mode, and leaves no error of its own in the runtime.
 * One thread at a time may use a handle, and different handles may be used at once. After a fork,
 * the child's checks are skipped.
 *
 *     GPUVET_SOCKET    the daemon's socket for reports, or empty to send none
 *     GPUVET_SIM_NODE  a simulated node's file, to use in place of any real GPU
 */
#ifndef GPUVET_H
#define GPUVET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUVET_MESSAGE_SIZE 320

/* A check uses at most this much device memory. With less, it tests less of the memory. */
#define GPUVET_BUFFER_BYTES ((size_t)68 << 20)
#define GPUVET_LEAST_BUFFER_BYTES ((size_t)8 << 20)

/* For gpuvet_open(): use all probes at once, also on an architecture that has not validated them.
 */
#define GPUVET_UNVALIDATED 1U
/* For gpuvet_check(): flip one bit of one result, to test what the job does about it. */
#define GPUVET_PLANT 2U

enum gpuvet_state {
    GPUVET_SKIPPED,      /* the check did not run, or timed out */
    GPUVET_PARTIAL,      /* nothing was wrong, but not every probe reached every unit */
    GPUVET_PASS,         /* every probe gave the right results on every unit */
    GPUVET_WRONG_RESULT, /* see `evidence` */
    GPUVET_DEVICE_ERROR  /* the runtime reported a fault while the probes ran */
};

/* One wrong value. Text that is not known is empty, and such a number is -1. */
struct gpuvet_evidence {
    const char *probe;
    const char *case_name;
    const char *place;             /* the unit on the chip, such as "SM 37" */
    const char *expected, *actual; /* hexadecimal */
    const char *replay;            /* a command that repeats the probe once the GPU is idle */
    int64_t seed;
    int32_t unit, lane;
    int32_t units_wrong;
    int32_t planted_unit, planted_lane; /* where GPUVET_PLANT put its bit */
    bool planted;                       /* the value is that bit, and no fault */
    bool repeated;                      /* the probe failed again with the same seed */
};

/* Later releases may add members at the end. */
struct gpuvet_result {
    enum gpuvet_state state;
    const char *message;
    bool should_warn; /* for a skipped check, or a probe that is unusable on this architecture */
    int64_t results_checked;
    int32_t units_covered; /* by every probe */
    int32_t units;
    double seconds;     /* without the wait for the job's own work */
    double gpu_seconds; /* of the probes' kernels */
    const char *gpu;    /* its PCI address */
    const char *uuid, *model;
    const struct gpuvet_evidence *evidence; /* NULL except for GPUVET_WRONG_RESULT */
};

struct gpuvet;

const char *gpuvet_version(void);

/* The calling thread's current device in CUDA or HIP; 0 if the process uses neither yet. */
int gpuvet_current_device(void);

/* Prepares to check `device`, as the job's runtime numbers it, in its primary context. This loads
 * kernels and pins memory, which may wait for all work on the GPU, so call it early. On an
 * architecture that has not validated the probes, it first tries them in a child process.
 * `flags` is 0 or GPUVET_UNVALIDATED. Returns NULL on failure, with the reason in `message`, which
 * may be NULL. */
struct gpuvet *gpuvet_open(int device, unsigned flags, char *message);

/* The wrong result that gpuvet_open() found in its child process, or NULL. It is returned once:
 * here, or else by the first check. The daemon has been told of it. */
const struct gpuvet_result *gpuvet_trial_result(struct gpuvet *gpu);

/* Waits for the work on `stream`, a cudaStream_t or hipStream_t of that device, and then runs one
 * round there. It never synchronises the device, and is skipped during a graph's capture.
 *
 * `buffer` is `bytes` of that device's memory, which the check overwrites. If it is NULL, the
 * handle allocates its own once, and keeps it.
 *
 * The check gives up after waiting `timeout` seconds in all, or a fifth of that for one batch of
 * its own kernels; 0 means 10. Those kernels may then still use `buffer`: see gpuvet_busy().
 *
 * `flags` is 0 or GPUVET_PLANT. The result is never NULL, and is valid until the handle's next
 * check or its closing. A NULL handle gives GPUVET_SKIPPED. */
const struct gpuvet_result *gpuvet_check(struct gpuvet *gpu, void *stream, void *buffer,
                                         size_t bytes, double timeout, unsigned flags);

/* Whether the kernels of a check that gave up have yet to end. Until they have, its buffer must not
 * be freed or used on another stream, and checks are skipped. */
bool gpuvet_busy(struct gpuvet *gpu);

/* For bindings that do not link the runtime: cudaThreadExchangeStreamCaptureMode(), or HIP's. It
 * returns the old mode. Allocate the buffer in mode 2, which is the relaxed one, or the allocation
 * can spoil a graph that another thread is capturing. The library's own calls need none of this.
 * If HIP holds an error that the job has yet to read, asking for mode 2 does nothing and gives -1,
 * since the call could clear that error. Passing -1 back does nothing either. */
int gpuvet_swap_capture_mode(struct gpuvet *gpu, int mode);

/* Tells the daemon of any checks that it has not heard of. */
void gpuvet_flush(struct gpuvet *gpu);

/* Flushes and frees the handle. Freeing may wait for all work on the GPU, so a job that is about
 * to exit can just flush. Close a handle before resetting its device. */
void gpuvet_close(struct gpuvet *gpu);

#ifdef __cplusplus
}
#endif

#endif
