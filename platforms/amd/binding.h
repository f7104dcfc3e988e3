// Binds HIP's functions to a runtime while the program runs, so that one build serves ROCm 6 and 7.
// Callers use HIP's own names. Until the binding is made, calls give hipErrorNotInitialized.
#pragma once

#include <stdbool.h>

#include "common/text.h"

enum hip_source {
    HIP_MAPPED,              // only a runtime that the process has mapped, under any file name
    HIP_MAPPED_OR_INSTALLED, // that, or else one that is loaded now
};

// Returns false, with the reason in `message`, if there is no runtime that this build can use. It
// may then be called again. Any thread may call it, and once it has succeeded it does nothing.
bool hip_bind(enum hip_source source, char message[MESSAGE_SIZE]);

// The version of the runtime that runs, as HIP_VERSION counts, or 0 if it does not say. Asking
// starts the runtime.
int hip_version(void);

static inline int hip_major(int version) {
    return version / 10000000;
}

static inline int hip_minor(int version) {
    return version / 100000 % 100;
}
