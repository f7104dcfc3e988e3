// Tells whether a file that gres.conf names is a given GPU, which has many names in /dev.
#pragma once

#include "common/gpu.h"

// True for the GPU's own device file, a link to it, another node with its numbers, or the DRM card
// file of the same device. `sysfs` is where that is mounted.
bool device_name_matches(const char *sysfs, const char *name, const struct gpu_identity *gpu);
