// Runs one thread of a kernel on the simulated GPU's circuits, without the rest of its block.
#pragma once

#include "kernels/contract.h"

#ifdef __cplusplus
extern "C"
#endif
    // The kernel must not wait for other threads.
    void
    run_thread(const void *kernel, struct kernel_args args, uint32_t threads, uint32_t rank);
