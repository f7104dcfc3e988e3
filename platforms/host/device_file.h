// Whether a worker could open a device file, found without opening it.
#pragma once

#include "platforms/host/inspection.h"

// 0, or the errno that opening `path` would give: EACCES from its mode, EPERM from a cgroup.
int device_file_error(const char *path);

// Denies access to `gpu`, saying how to mend that, unless `path` could be opened.
bool device_file_require(const char *path, struct gpu_inspection *gpu);
