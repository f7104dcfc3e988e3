// The program that the host writes for the `instructions` kernel, and the kinds of its operands.
#pragma once

#include "kernels/contract.h"

// X(kind, the type that kernels hold it in, the format of each part, parts, range). The range is
// that of the operands whose results the host checks; see probes/instructions/operands.h.
#define OPERAND_KINDS(X)                                                                           \
    X(NONE, uint32_t, int32, 1, UNSIGNED)                                                          \
    X(U8, uint16_t, int8, 1, UNSIGNED)                                                             \
    X(S8, uint16_t, int8, 1, SIGNED)                                                               \
    X(U16, uint16_t, int16, 1, UNSIGNED)                                                           \
    X(S16, int16_t, int16, 1, SIGNED)                                                              \
    X(U16X2, uint32_t, int16, 2, UNSIGNED)                                                         \
    X(S16X2, uint32_t, int16, 2, SIGNED)                                                           \
    X(U32, uint32_t, int32, 1, UNSIGNED)                                                           \
    X(S32, int32_t, int32, 1, SIGNED)                                                              \
    X(U64, uint64_t, int64, 1, UNSIGNED)                                                           \
    X(S64, int64_t, int64, 1, SIGNED)                                                              \
    X(SHIFT, uint32_t, int32, 1, BELOW_32)                                                         \
    X(E4M3X2, uint16_t, e4m3, 2, SIGNED)                                                           \
    X(E5M2X2, uint16_t, e5m2, 2, SIGNED)                                                           \
    X(E4M3FNUZX2, uint16_t, e4m3_fnuz, 2, SIGNED)                                                  \
    X(E5M2FNUZX2, uint16_t, e5m2_fnuz, 2, SIGNED)                                                  \
    X(F16, uint16_t, half, 1, SIGNED)                                                              \
    X(F16X2, uint32_t, half, 2, SIGNED)                                                            \
    X(BF16, uint16_t, bfloat16, 1, SIGNED)                                                         \
    X(BF16X2, uint32_t, bfloat16, 2, SIGNED)                                                       \
    X(F32, float, float, 1, SIGNED)                                                                \
    X(F32X2, uint64_t, float, 2, SIGNED)                                                           \
    X(F64, double, double, 1, SIGNED)                                                              \
    X(POS16, uint16_t, half, 1, ABOVE_2)                                                           \
    X(POS32, float, float, 1, ABOVE_2)                                                             \
    X(POS64, double, double, 1, ABOVE_2)                                                           \
    X(ANGLE32, float, float, 1, BELOW_1)

enum operand_kind {
#define X(kind, ...) KIND_##kind,
    OPERAND_KINDS(X)
#undef X
        KIND_COUNT
};

// The inputs are a pool of operands, in sections, and then the visits.
enum { OPERAND_SECTION_WORDS = 128, OPERAND_POOL_WORDS = 256 * OPERAND_SECTION_WORDS };

// Threads that are a section's length apart may run on the same lane, so they take words that are
// this far apart.
enum { OPERAND_SKEW = OPERAND_SECTION_WORDS * OPERAND_SECTION_WORDS / MAX_BLOCK_THREADS };

enum { OPERANDS = 3, MOST_REPEATS = 15 };

// One step of the program: a row of the instruction table, executed `repeats` times. A thread's
// operand is the pool's word at `at` plus its rank and skew, wrapping within that section. Before
// each execution it randomises the bits in `random_mask`, using its earlier results as the seed.
struct visit {
    uint64_t random_mask[OPERANDS];
    uint16_t at[OPERANDS];
    uint16_t row : 12, repeats : 4;
};

// A sequence of operands for the `sweep` kernel, which runs the table row in the low 16 bits of
// `variant`. Its inputs are two such runs: one that the host spot-checks, and one for the bulk of
// the work. In each step a thread takes the next SWEEP_WIDTH operands, and reports the first result
// and a checksum of all.
struct sweep_run {
    uint32_t first, stride;
};

enum { SWEEP_WIDTH = 32 };
