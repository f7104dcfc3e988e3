// A route is one way of copying data on the GPU. Each row of ROUTE_TABLE names a function that a
// whole block calls. It copies a tile from either source to either destination, and returns the
// destination.
#pragma once

#include "platforms/device.hpp"

// The buffers of one copy. Both sources hold the same words, and both destinations start as zeros.
// All are aligned to 128 bytes.
struct Stage {
    const uint32_t *global_from; // never written while the kernel runs
    uint32_t *global_to, *shared_from, *shared_to;
    void *global_spare, *shared_spare;
    uint32_t rank;
    uint32_t pass;   // how often the block has taken this route before
    uint32_t random; // the same for the whole block
};

struct alignas(16) FourWords {
    uint32_t at[4];
};

// Calls `move(i)` for each of the tile's elements of type T, in one thread or another.
template <typename T, typename Move>
__device__ __forceinline__ void for_each_in_tile(const Stage &stage, Move move) {
    KEEP_ROLLED
    for (uint32_t i = stage.rank; i < TILE_WORDS * sizeof(uint32_t) / sizeof(T); i += ROUTE_THREADS)
        move(i);
}

template <typename T>
__device__ inline uint32_t *copy_as(const Stage &stage, uint32_t *to, const uint32_t *from) {
    for_each_in_tile<T>(stage, [&](uint32_t i) {
        reinterpret_cast<T *>(to)[i] = reinterpret_cast<const T *>(from)[i];
    });
    return to;
}

// Copies each word by way of `through(word)`, which returns it unchanged on a healthy GPU.
template <typename Through>
__device__ __forceinline__ uint32_t *copy_through(const Stage &stage, Through through) {
    for_each_in_tile<uint32_t>(
        stage, [&](uint32_t i) { stage.shared_to[i] = through(stage.shared_from[i]); });
    return stage.shared_to;
}

// Neighbouring lanes gather from, and scatter to, places all over the tile.
__device__ inline uint32_t *copy_scattered(const Stage &stage, uint32_t *to, const uint32_t *from) {
    for_each_in_tile<uint32_t>(stage, [&](uint32_t i) {
        const uint32_t mixed = (i * (stage.random | 1) + (stage.random >> 16)) % TILE_WORDS;
        const uint32_t at = mixed ^ mixed >> 5;
        to[at] = from[at];
    });
    return to;
}

// Copies by atomic floating-point additions: threads of different warps each add one byte of an
// element, so the sum is exact in any order. The top bytes would not fit in the significand, and
// are copied directly.
template <typename Real, typename Bits>
__device__ inline uint32_t *copy_by_sums(const Stage &stage, uint32_t *to) {
    constexpr uint32_t COUNT = TILE_WORDS * sizeof(uint32_t) / sizeof(Real);
    constexpr uint32_t BYTES = sizeof(Real) / 4 * 3;
    const auto *from = reinterpret_cast<const Bits *>(stage.shared_from);
    for_each_in_tile<Real>(stage, [&](uint32_t i) {
        KEEP_ROLLED
        for (uint32_t byte = 0; byte < BYTES; byte++) {
            const uint32_t at = (i + 67 * byte) % COUNT;
            atomic_add_real(reinterpret_cast<Real *>(to) + at,
                            static_cast<Real>(from[at] & Bits{0xff} << 8 * byte));
        }
    });
    __threadfence();
    __syncthreads();
    for_each_in_tile<Real>(stage, [&](uint32_t i) {
        const auto sum = static_cast<Bits>(reinterpret_cast<volatile Real *>(to)[i]);
        reinterpret_cast<volatile Bits *>(to)[i] = sum ^ (from[i] >> 8 * BYTES << 8 * BYTES);
    });
    return to;
}

#include PLATFORM_HEADER(routes.hpp)
