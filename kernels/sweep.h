// Patterns for a burn's memory and links. Both C and HIP C++.
#pragma once

#include "kernels/contract.h"

// Each block writes or checks one tile of memory.
enum {
    SWEEP_THREADS = 256,
    SWEEP_PAIRS_PER_THREAD = 16,
    SWEEP_TILE_WORDS = SWEEP_THREADS * SWEEP_PAIRS_PER_THREAD * 2,
    SWEEP_MOST_TILES = 1 << 16,
};

struct sweep_pattern {
    uint64_t base;
    uint64_t stride;   // if odd, no two words are alike
    uint32_t rotation; // by how many bits the base rotates from word to word
};

// The base pattern, rotated for the word at `index`. It repeats every 64 words.
HOST_AND_DEVICE uint64_t sweep_rotated_base(const struct sweep_pattern *pattern, uint64_t index) {
    const uint32_t bits = (uint32_t)index * pattern->rotation % 64;
    return pattern->base << bits | pattern->base >> (64 - bits) % 64;
}

HOST_AND_DEVICE uint64_t sweep_word(const struct sweep_pattern *pattern, uint64_t index) {
    return sweep_rotated_base(pattern, index) ^ index * pattern->stride;
}

// What the checking kernel found. Zero it before the launch.
struct sweep_outcome {
    uint32_t tiles; // how many were read, so that a launch that never ran cannot pass
    uint32_t claimed;
    uint64_t address, expected, actual; // of the first wrong word, whose thread set `claimed`
};

struct sweep_args {
    uint64_t *words;
    uint64_t first_index;
    struct sweep_pattern pattern;
    uint32_t first_tile, tile_step; // the tiles' order; the step is coprime to their count
    struct sweep_outcome *outcome;
};
