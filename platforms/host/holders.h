// Telling jobs from our own workers among the processes that hold a GPU.
#pragma once

#include "platforms/host/inspection.h"

enum { MAX_HOLDERS = 256 };

struct holders {
    int32_t pids[MAX_HOLDERS]; // as the driver knows them
    int count;
};

// Drivers give the host's process ids, which mean nothing inside a container.
bool in_host_pid_namespace(void);

// Marks the GPUs that are hot or throttled while another gpuvet burns them in.
void holders_find_burns(const struct inspect_request *request,
                        struct platform_inspection *inspection);

// Takes the processes that run the program `name` out of `holders`, and returns whether there were
// any. Their names can be seen only from the host's own namespace.
bool holders_drop(struct holders *holders, const char *name);

// Removes the processes named in gpus.ignore_processes from `holders`, and returns whether there
// were any.
bool holders_drop_ignored(struct holders *holders, const struct inspect_request *request);

// Marks `gpu` busy if any holder is not one of our workers, and lists their users. Returns whether
// one of our workers is using it, in which case memory in use is no sign of a job.
bool holders_mark_busy(const struct holders *holders, const struct inspect_request *request,
                       struct gpu_inspection *gpu);

// More than a login screen takes, and less than any CUDA context.
enum { IDLE_CLIENT_BYTES = 64 << 20 };

// A GPU's memory in use, when no job and none of our workers is listed on it.
struct memory_use {
    double bytes;
    double allowance; // up to this much may be the driver's own
    double
        client_bytes; // held by other kinds of client, such as graphics; NAN if some may be unseen
};

// Marks `gpu` busy if its memory is, or may be, a client's, or if too little is left to probe. If
// all clients are in sight, also sets the reading `memory_unowned_bytes`.
void gpu_check_memory_use(struct memory_use use, struct gpu_inspection *gpu);

// Marks `gpu` busy because neither its processes nor its memory use can be read.
void gpu_assume_busy(struct gpu_inspection *gpu);
