// What kernels and the host agree on: a launch's argument, what it leaves behind, and the two
// functions that make inputs from a seed and fold results into a digest. Both C and HIP C++.
#pragma once

#ifndef __HIPCC_RTC__
#include <stdint.h>
#endif

#if defined(__HIPCC__) || defined(__CUDACC__)
#define HOST_AND_DEVICE __host__ __device__ static inline
#else
#define HOST_AND_DEVICE static inline
#endif

enum { MAX_BLOCK_THREADS = 1024 };

// Outputs are filled with this before a launch, so that one which never ran cannot pass.
enum { POISON_BYTE = 0xa5 };

struct warp_record {
    uint32_t began_on, ended_on; // unit_register(); a warp that was preempted may have moved
    uint32_t cycles;
};

struct kernel_args {
    uint64_t seed;
    uint32_t variant; // means what the kernel and its probe say
    uint32_t blocks;
    uint32_t linger; // cycles to wait first, which makes the GPU spread short blocks
    const uint64_t *inputs;
    void *scratch;
    uint64_t *digests;         // one for each thread of the grid
    struct warp_record *warps; // one for each warp
    // For a closer look: one thread of each block keeps its first `trace_length` results here.
    uint64_t *trace;
    uint32_t trace_thread, trace_length;
};

// 64 random bits for each (seed, stream, item).
HOST_AND_DEVICE uint64_t draw(uint64_t seed, uint32_t stream, uint32_t item) {
    uint64_t bits = seed + ((uint64_t)stream << 32 | item) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// A bijection in either argument, so one wrong value always changes the final digest. The shift is
// not 32, or a flip of the top bit of both halves of one value could undo that of the last.
HOST_AND_DEVICE uint64_t digest_fold(uint64_t digest, uint64_t value) {
    digest = (digest ^ value) * 0xff51afd7ed558ccdU;
    return digest ^ (digest >> 29);
}

HOST_AND_DEVICE uint64_t digest_start(uint64_t seed) {
    return draw(seed, ~0U, ~0U);
}
