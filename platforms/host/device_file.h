// Whether a worker could open a device file, found without opening it.
#pragma once

#include "platforms/host/inspection.h"

// 0, or the errno that opening `path` would give: EACCES from its mode, EPERM from a cgroup.
int device_file_error(const char *path);

// Returns whether `path` could be opened. If not, marks `gpu` as permission denied, with advice on
// the fix.
bool device_file_require(const char *path, struct gpu_inspection *gpu);
