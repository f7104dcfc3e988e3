// The platform's table of instructions as the host sees it: what each takes, and must give.
#pragma once

#include <stddef.h>

#include "kernels/instructions.h"
#include "platforms/chip.h"

struct instruction {
    const char *name;
    enum feature needs;
    enum circuit circuit;
    enum operand_kind result, operands[OPERANDS];
    int rounding;       // as <fenv.h> names it
    uint64_t tolerance; // in ULPs
};

extern const struct instruction instructions[];
extern const size_t instruction_count;

// The result's bits, for operands from SECTION_IN_RANGE.
uint64_t instruction_result(const struct instruction *row, const uint64_t operands[OPERANDS]);
