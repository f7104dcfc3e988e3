// The data_movement probe copies tiles of the host's inputs. Each tile starts a little after the
// previous one.
#pragma once

#include "kernels/contract.h"
#include "platforms/chip.h"

enum {
    MOVED_INPUT_WORDS = 4 * TILE_WORDS,
    TILE_SPACING = 32, // words; the copy engines want their sources aligned
    PAIR_WAYS = 3,
};

// Where the tile of a kernel's `move`th move starts in the inputs, in 32-bit words.
HOST_AND_DEVICE uint32_t tile_start(uint32_t move) {
    return move * TILE_SPACING % (MOVED_INPUT_WORDS - TILE_WORDS);
}
