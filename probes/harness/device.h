// The open GPU. Its calls return false once one of them has failed; `failure` then says how.
#pragma once

#include "platforms/runtime.h"

struct device_traits {
    uint32_t warp_size;
    uint32_t units;
    uint32_t max_threads;
    dim3 max_block;
    bool cooperative;
    struct platform_traits platform;
};

// The minimum size of the workspace and the staging buffer. Growing either takes two slow calls,
// and this is enough for most probes.
enum { DEVICE_LEAST_MEMORY = 4 << 20 };

enum { DEVICE_MARKS = 128 };

struct device {
    // Set by whoever opens it.
    int ordinal;        // in the runtime
    hipStream_t stream; // all work goes there
    // Optional. Called when a probe starts, and before and after each wait for the GPU.
    void (*on_step)(const struct device *device, bool waiting);

    struct device_traits traits;
    enum probe_id probe; // the one that is running
    bool unvalidated;    // no real GPU of this architecture has run that probe
    double gpu_seconds;  // of all timed work so far
    bool failed;
    struct end_message failure;
    hipEvent_t started, stopped, copied;
    hipEvent_t marks[DEVICE_MARKS]; // made when first used
    void *workspace;
    size_t workspace_bytes;
    void *staging; // pinned, on the host
    size_t staging_bytes;

    // In a job's own context, nothing may allocate, synchronise the device or wait without limit:
    // another stream may be waiting for another rank, which is waiting for this thread.
    bool in_job;
    void *read_buffer;   // pinned
    double wait_left;    // seconds, for all waits together
    double longest_wait; // seconds, for one wait for our own work
};

// Records the first failure, and returns false if there has been one. `doing` is for the message,
// as in "allocating memory".
bool device_check(struct device *device, hipError_t error, const char *doing);
bool device_fail(struct device *device, enum ending ending, const char *format, ...)
    PRINTF_LIKE(3, 4);

// Fills in the GPU's traits. This makes no context yet.
bool device_read_traits(struct device *device, const struct gpu_identity *gpu);
bool device_open(struct device *device);

// Like device_open(), and also pins all the host's memory that the probes will need. The caller
// sets `workspace` and the limits on waits before each round.
bool device_open_in_job(struct device *device);
void device_close_in_job(struct device *device);

// Makes `workspace` and `staging` at least this large. Either may move, and then holds junk. They
// last as long as the process: giving them back sooner costs milliseconds. In a job neither grows.
bool device_reserve(struct device *device, size_t workspace_bytes, size_t staging_bytes);

// Memory outside the workspace, which stays in place with at least `keep` bytes. NULL if there is
// no room, which is no failure. Only one such allocation may exist at a time.
void *device_allocate_extra(struct device *device, size_t bytes, size_t keep);
void device_free_extra(struct device *device, void *memory, size_t bytes);

// What the workspace could grow to.
bool device_available(struct device *device, size_t *bytes);

// Loads a kernel's code now, so that neither a deadline nor a timing includes it.
bool device_load(struct device *device, const void *kernel, uint32_t shared_bytes);

void device_note_step(const struct device *device, bool waiting);

// In a job: waits for the work that the job has queued on the stream.
bool device_wait_for_stream(struct device *device);

// Time the GPU work that is queued between these two calls. Stopping waits for that work and gives
// its seconds, or NAN if the runtime's clock did not move.
bool device_start_clock(struct device *device);
bool device_stop_clock(struct device *device, double *seconds);
// Also copies `bytes` to `staging`, within the same wait but outside the time.
bool device_stop_clock_and_stage(struct device *device, double *seconds, const void *from,
                                 size_t bytes);

// To time a part of that work, mark its start and end as it is queued, and read the time after
// device_stop_clock().
bool device_mark(struct device *device, size_t mark);
bool device_time_marks(struct device *device, size_t first, size_t last, double *seconds);

bool device_fill(struct device *device, void *memory, uint8_t byte, size_t bytes);
bool device_read(struct device *device, void *to, const void *from, size_t bytes);

// For the selftest: flips one bit, which `choice` picks, in an array of `words` on the GPU.
bool device_corrupt(struct device *device, uint64_t *array, size_t words, uint64_t choice);

double host_seconds(void);
