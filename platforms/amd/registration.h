// The compiler registers each source file's kernels with HIP before main(), when no runtime is
// bound yet. This module receives those calls, and repeats them later to the real runtime.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/text.h"

// The runtime's __hipRegisterFatBinary, __hipRegisterFunction and __hipRegisterVar.
struct hip_registrar {
    void **(*module)(const void *code);
    void (*kernel)(void **module, const void *address, char *host_name, const char *name,
                   unsigned thread_limit, void *thread, void *block, void *block_size,
                   void *grid_size, int *warp_size);
    void (*variable)(void **module, void *address, char *host_name, char *name, int external,
                     size_t bytes, int constant, int global);
};

// Returns false, with the reason in `message`, if any kernel could not be registered.
bool hip_register_kernels(const struct hip_registrar *registrar, char message[MESSAGE_SIZE]);
