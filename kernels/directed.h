// The inputs of `directed_multiply_adds`: a table of directed operands that the host makes, of the
// volume_type that `variant` names. Making one case takes some hundred instructions, and executing
// it takes one, so all lanes share the table and each goes through all of it.
#pragma once

#include "kernels/arithmetic_volume.h"

// The table is a list of tiles. A tile has DIRECTED_COLUMNS columns of DIRECTED_CASES cases, each
// with the three operands of enum volume_role. In a step a thread executes one column, and its
// neighbours the next ones.
enum { DIRECTED_CASES = 16, DIRECTED_COLUMNS = 32 };
enum { DIRECTED_TILE_OPERANDS = DIRECTED_COLUMNS * DIRECTED_CASES * ROLES };

// The size of an operand and of a result. Integer factors use their low 32 bits.
#define DIRECTED_WORDS(type) ((type) == VOLUME_DOUBLE || (type) == VOLUME_INTEGER ? 2U : 1U)

// A column is executed once in each `enum rounding`. Halves have only the first on NVIDIA, and
// integers are multiplied as unsigned and then as signed.
#define DIRECTED_PASSES(type) ((type) == VOLUME_HALVES ? 1U : (type) == VOLUME_INTEGER ? 2U : 4U)

// A lane runs a thread of each team, so that one can compute while the other waits for operands. A
// team is a warp for each of a unit's four sub-cores, and the teams take the tiles in turn.
enum { DIRECTED_TEAMS = 2, DIRECTED_TEAM_WARPS = 4 };

// A tile's columns are interleaved in pieces of this size, the most that one load can take.
enum { DIRECTED_PIECE_BYTES = 16 };
#define DIRECTED_PIECE(type) (DIRECTED_PIECE_BYTES / 4 / DIRECTED_WORDS(type)) // in operands

// Where the first operand of the thread's column is.
HOST_AND_DEVICE uint32_t directed_column(enum volume_type type, uint32_t step, uint32_t team,
                                         uint32_t thread) {
    const uint32_t tile = step / DIRECTED_COLUMNS * DIRECTED_TEAMS + team;
    return tile * DIRECTED_TILE_OPERANDS +
           (step + thread) % DIRECTED_COLUMNS * DIRECTED_PIECE(type);
}

// How far from there an operand of the column's `number`th case is.
HOST_AND_DEVICE uint32_t directed_offset(enum volume_type type, uint32_t number, uint32_t role) {
    const uint32_t operand = number * ROLES + role, within = operand % DIRECTED_PIECE(type);
    return (operand - within) * DIRECTED_COLUMNS + within;
}

// Which case comes at `position`. Each pass has another order, because a slow gate shows only after
// operands that left it in the other state.
HOST_AND_DEVICE uint32_t directed_case(uint32_t pass, uint32_t position) {
    return position * (2 * pass + 1) % DIRECTED_CASES;
}
