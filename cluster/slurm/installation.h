// Finds Slurm's files on this node. Nothing of Slurm's is run: `slurmd -G` would print the order of
// the GPUs, but under auth/slurm it takes the running slurmd's socket, and Slurm's commands fail.
#pragma once

#include <limits.h>
#include <stdbool.h>

// Whether slurmd can detect GPUs with a vendor's library. If it cannot, it ignores AutoDetect.
enum detection { DETECTION_WORKS, DETECTION_ABSENT, DETECTION_UNCERTAIN };

// $SLURM_CONF, or the first slurm.conf in the usual places. False if there is none.
bool installation_find_conf(char path[PATH_MAX]);

// `plugin_dir` is PluginDir from slurm.conf, or empty for the default.
enum detection installation_detects_with_nvml(const char *plugin_dir);
enum detection installation_detects_with_rsmi(const char *plugin_dir);

// Whether $ROCM_PATH, or /opt/rocm, is ROCm 6 or later.
bool installation_has_rocm_6(void);
