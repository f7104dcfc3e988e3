// The inputs of `matrix_volume`: `steps` phases, each of which has operands of its own.
#pragma once

#include "kernels/contract.h"

enum { MATRIX_SIDES = 2, MOST_PHASE_STEPS = 63 };

// Each word of a side's operands is random in the bits of `keep`, and has those of `set`.
struct matrix_phase {
    uint64_t keep[MATRIX_SIDES], set[MATRIX_SIDES];
    uint32_t steps;
    // Unless this is 0, words are picked from the phase's table instead, and all but this many in
    // 2^16 of the first side's are zero.
    uint32_t density;
};

// Directed operands. The inputs start with a table for each of the phases that follow the first.
enum { MATRIX_TABLES = 3, MATRIX_TABLE_WORDS = 64 };

struct matrix_table {
    uint64_t words[MATRIX_SIDES][MATRIX_TABLE_WORDS];
};
