// What slurm.conf and gres.conf say about one node's GPUs, read as slurmd reads them.
#pragma once

#include <limits.h>

#include "cluster/slurm/hostlist.h"
#include "common/gpu.h"
#include "monitor/settings/words.h"

// Device files or ids, in the order in which Slurm numbers the GPUs.
struct gpu_order {
    char names[MAX_GPUS][HOSTLIST_NAME_SIZE];
    int32_t count;
};

struct gres {
    char autodetect[32];       // in lower case; "off" if it is not set
    char plugin_dir[PATH_MAX]; // empty if it is not set
    int32_t count;             // of GPUs in the node's Gres=; 0 if slurm.conf does not list it
    struct gpu_order files;    // those of File=, in the order that Slurm uses without AutoDetect
};

int gres_read(const char *slurm_conf, const char *node, struct gres *gres,
              char error[SETTINGS_ERROR_SIZE]);
