// Works out the order in which Slurm numbers a node's GPUs. A wrong order would have one job's GPU
// probed when another job ends, so any doubt is an error.
#pragma once

#include "cluster/slurm/gres.h"

// The GPUs that the daemon knows, of which `id`, `device` and `platform` are used.
struct known_gpus {
    struct gpu_identity gpus[MAX_GPUS];
    int32_t count; // 0 if it does not answer
    const char *sysfs;
};

int order_find(const struct gres *gres, const struct known_gpus *known, struct gpu_order *order,
               char error[SETTINGS_ERROR_SIZE]);
