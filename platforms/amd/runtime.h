// HIP's runtime API, from ROCm itself.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#define LIBRARY_NAME "rocPRIM"
#define LIBRARY_SUMS_TO_ALL true
#define LIBRARY_PACKS_WARPS true
