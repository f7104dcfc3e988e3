// HIP's runtime API, from ROCm itself.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#include <stdbool.h>

#include "common/text.h"

#define LIBRARY_NAME "rocPRIM"
#define LIBRARY_SUMS_TO_ALL true
#define LIBRARY_PACKS_WARPS true

// Returns false, with the reason in `message`, if this build has no code for `arch`. HIP may abort
// when it is asked for such a kernel.
bool amd_has_code_for(const char *arch, char message[MESSAGE_SIZE]);
