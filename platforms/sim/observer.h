// Lets a benchmark or a test see each floating-point multiply-add that the simulated GPU executes.
#pragma once

#include <stdint.h>

#include "platforms/rounding.h"

struct sim_multiply_add {
    uint32_t unit, block, thread;
    uint32_t bits; // of each operand; of a pair of halves, only the low one is shown
    uint64_t operands[3];
    enum rounding rounding;
};

// No program of the product defines this.
#ifdef __cplusplus
extern "C"
#endif
    __attribute__((weak, visibility("hidden"))) void
    sim_observe(const struct sim_multiply_add *operation);
