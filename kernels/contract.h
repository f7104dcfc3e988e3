// The interface between kernels and the host: a launch's argument and outputs, and the functions
// that generate inputs from a seed and hash results into a digest. Compiles as C and as HIP C++.
#pragma once

#ifndef __HIPCC_RTC__
#include <stdbool.h>
#include <stdint.h>
#endif

#if defined(__HIPCC__) || defined(__CUDACC__)
#define HOST_AND_DEVICE __host__ __device__ static inline __attribute__((always_inline))
#else
#define HOST_AND_DEVICE static inline
#endif

enum { MAX_BLOCK_THREADS = 1024 };

// Outputs are filled with this before a launch, so that one which never ran cannot pass.
enum { POISON_BYTE = 0xa5 };
#define POISON_WORD (POISON_BYTE * 0x0101010101010101U)

// What each warp records about where it ran, and for how long.
struct warp_record {
    uint32_t began_on, ended_on; // unit_register(); a warp that was preempted may have moved
    uint32_t cycles;
    uint32_t reports; // how many results its first thread reported
};

// Asks for raw results beside the digests. In each of the first `blocks` blocks, `threads` threads
// from `thread` on store their first `length` results in `values`, one thread after another.
struct trace {
    uint64_t *values;
    uint32_t blocks, thread, threads, length;
};

// For the selftest: flips a bit of one thread's result before it goes into the digest.
struct fault_injection {
    uint64_t flip;  // the bit to flip, or 0 for no fault
    uint32_t place; // the target's unit_register(), or with `by_block` a block number
    uint32_t thread, report;
    bool by_block;
};

struct kernel_args {
    uint64_t seed;
    uint32_t variant, steps; // their meaning is up to each kernel and its probe
    uint32_t blocks;
    uint32_t start_delay; // in cycles; makes the GPU spread short blocks over its units
    const uint64_t *inputs;
    void *scratch;
    uint64_t *digests;         // one for each thread of the grid
    struct warp_record *warps; // one for each warp
    struct trace trace;
    struct fault_injection injection;
};

// 64 random bits for each (seed, stream, item).
HOST_AND_DEVICE uint64_t draw(uint64_t seed, uint32_t stream, uint32_t item) {
    uint64_t bits = seed + ((uint64_t)stream << 32 | item) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// Hashes `value` into `digest`. This is a bijection in either argument, so one wrong value always
// changes the final digest. With a shift of 32, flipping the top bit of both halves of a value
// could cancel a flip of the previous value's top bit.
HOST_AND_DEVICE uint64_t digest_fold(uint64_t digest, uint64_t value) {
    digest = (digest ^ value) * 0xff51afd7ed558ccdU;
    return digest ^ (digest >> 29);
}

HOST_AND_DEVICE uint64_t digest_start(uint64_t seed) {
    return draw(seed, ~0U, ~0U);
}

// A cheap checksum that turns many words into one reported result, for about an instruction a word.
// Start it at zero, and add a multiple of BUNDLE_GROUP words.
//
// Within a group each word is rotated by a different even count, so flips of the same bit, or of
// neighbouring bits, in two words cannot cancel. Counts that differ by 2 are seven words apart or
// more. The first word is subtracted, or the same two flips in 16 equal words could cancel. Groups
// are added with unrelated weights and no carry is lost, so the top bit is as well protected as
// any.
struct bundle {
    uint64_t sum;
    uint32_t group, weight, count;
};

enum { BUNDLE_GROUP = 16 };

HOST_AND_DEVICE uint32_t rotated_word(uint32_t word, uint32_t count) {
#ifdef __CUDA_ARCH__ // nvcc makes three instructions of the plain form, for half of a double
    return __funnelshift_l(word, word, count);
#else
    return word << count | word >> (32 - count);
#endif
}

// With that form, AMD's clang 15 cannot keep the work at full rate in registers. So that platform
// rotates the running sum instead, by a count with which flips of neighbouring bits can cancel only
// between a group's first word and its last.
#define ROTATES_SUM_ON_amd 1
#define ROTATES_SUM_PASTED(platform) ROTATES_SUM_ON_##platform
#define ROTATES_SUM(platform) ROTATES_SUM_PASTED(platform)

HOST_AND_DEVICE void bundle_add(struct bundle *bundle, uint32_t word) {
#if ROTATES_SUM(GPUVET_PLATFORM)
    bundle->group = (bundle->group << 15 | bundle->group >> 17) + word;
#else
    const uint32_t turn = bundle->count * 14 % 32;
    bundle->group += turn ? rotated_word(word, turn) : -word;
#endif
    if (++bundle->count % BUNDLE_GROUP == 0) {
        bundle->weight = bundle->weight * 0x2c9277b5U + 0xac564b05U;
        bundle->sum += (uint64_t)bundle->group * (bundle->weight | 0x80000001U);
        bundle->group = 0;
    }
}
