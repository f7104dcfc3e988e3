// Linked into the simulated worker, this prints each multiply-add of the thread whose rank is
// OBSERVED_THREAD, in the first block, to standard error. With ODD_FLOATING_POINT set, the worker
// starts in a floating-point mode that a job may have.

#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "platforms/sim/observer.h"

static unsigned long observed;

__attribute__((constructor)) static void read_environment(void) {
    observed = strtoul(getenv("OBSERVED_THREAD") ?: "-1", NULL, 10);
    if (!getenv("ODD_FLOATING_POINT"))
        return;
    fesetround(FE_UPWARD);
#ifdef __SSE__ // subnormal operands and results become zero
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
}

void sim_observe(const struct sim_multiply_add *operation) {
    if (operation->block == 0 && operation->thread == observed)
        dprintf(2, "%u %" PRIu64 " %" PRIu64 " %" PRIu64 " %u\n", operation->bits,
                operation->operands[0], operation->operands[1], operation->operands[2],
                operation->rounding);
}
