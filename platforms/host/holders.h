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

// Takes out those that gpus.ignore_processes names, and returns whether there were any.
bool holders_drop_ignored(struct holders *holders, const struct inspect_request *request);

// Makes `gpu` busy if any holder is a job. Returns whether a worker of ours is on it, in which case
// its memory in use proves nothing.
bool holders_mark_busy(const struct holders *holders, const struct inspect_request *request,
                       struct gpu_inspection *gpu);

// Makes `gpu` busy with memory that no process in sight accounts for.
void gpu_mark_busy_by_memory(double bytes, struct gpu_inspection *gpu);

// Makes `gpu` busy because nothing shows that it is idle.
void gpu_assume_busy(struct gpu_inspection *gpu);
