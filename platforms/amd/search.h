// Finds HIP's runtime library. Both functions give a handle of dlopen(), or NULL.
#pragma once

#include <hip/hip_version.h>

#include "common/text.h"

// The major versions whose interface this build can use. HIP 5 cannot load a later one's GPU code.
enum {
    OLDEST_HIP = HIP_VERSION_MAJOR < 6 ? HIP_VERSION_MAJOR : 6,
    NEWEST_HIP = HIP_VERSION_MAJOR > 7 ? HIP_VERSION_MAJOR : 7,
};

// The runtime that this process has mapped, whatever its file is called.
void *hip_find_mapped(void);

// Loads a runtime from the first place that has one, or says in `message` why it cannot.
void *hip_load_installed(char message[MESSAGE_SIZE]);
