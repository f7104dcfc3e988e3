// The framework for probe kernels. A kernel only computes and reports results. The host checks them
// against the probe's reference, which lists the same results for each thread in the same order.
#pragma once

#include "platforms/device.hpp"

#include "kernels/contract.h"

// Loading code takes longer than running it, so most loops stay rolled. Loops over an array in
// registers must be unrolled.
#if defined(__HIPCC__) || defined(__CUDACC__)
#define KEEP_ROLLED _Pragma("unroll 1")
#define UNROLLED _Pragma("unroll")
#define UNROLLED_BY_4 _Pragma("unroll 4")
#else
#define KEEP_ROLLED
#define UNROLLED
#define UNROLLED_BY_4
#endif

// The thread that runs a kernel's body.
class Thread {
  public:
    const uint32_t rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const uint32_t block_size = blockDim.x * blockDim.y * blockDim.z;
    const kernel_args &args;

    __device__ explicit Thread(const kernel_args &launch)
        : args(launch), digest(digest_start(launch.seed)) {}

    __device__ uint64_t draw(uint32_t stream, uint32_t item) const {
        return ::draw(args.seed, stream, item);
    }

    // A block XORs this into what it stores and out of what it loads. All blocks then expect the
    // same results, but one that reads another block's memory gets wrong ones.
    __device__ uint64_t block_key() const {
        return draw(~0U, block);
    }

    __device__ void report(uint64_t result) {
        fold(result ^ injected_flip());
    }

    // Reports a checksum of `Count` words as one result. `word(i)` is called once for each, in
    // order.
    template <uint32_t Count, typename Word>
    __device__ __forceinline__ void report_bundle(Word word) {
        static_assert(Count % BUNDLE_GROUP == 0, "a bundle holds whole groups");
        const auto flip = static_cast<uint32_t>(injected_flip() | injected_flip() >> 32);
        bundle words = {};
        UNROLLED
        for (uint32_t group = 0; group < Count; group += BUNDLE_GROUP) {
            UNROLLED
            for (uint32_t i = 0; i < BUNDLE_GROUP; i++)
                bundle_add(&words, word(group + i) ^ (group + i == 0 ? flip : 0));
        }
        fold(words.sum);
    }

    template <void Body(Thread &)>
    __device__ __forceinline__ void run() {
        // If a faulty GPU gives a block an index past the grid, write nothing. The host notices the
        // missing digest.
        if (block >= args.blocks)
            return;
        wait_cycles(args.start_delay);
        const uint32_t began_on = unit_register(), start = cycle_counter();
        set_up_trace_and_injection(began_on);
        Body(*this);
        args.digests[block * block_size + rank] = digest;
        const uint32_t warps = (block_size + warp_width() - 1) / warp_width();
        if (rank % warp_width() == 0)
            args.warps[block * warps + rank / warp_width()] = {began_on, unit_register(),
                                                               cycles_since(start), reports};
    }

  private:
    uint64_t digest;
    uint32_t reports = 0, injected_report = ~0U;
    uint32_t trace_start = 0, trace_length = 0;

    __device__ void set_up_trace_and_injection(uint32_t unit) {
        const uint32_t traced = rank - args.trace.thread;
        if (block < args.trace.blocks && traced < args.trace.threads) {
            trace_length = args.trace.length;
            trace_start = (block * args.trace.threads + traced) * trace_length;
        }
        if (rank == args.injection.thread &&
            (args.injection.by_block ? block : unit) == args.injection.place)
            injected_report = args.injection.report;
    }

    __device__ uint64_t injected_flip() const {
        return reports == injected_report ? args.injection.flip : 0;
    }

    __device__ void fold(uint64_t value) {
        digest = digest_fold(digest, value);
        if (reports < trace_length)
            args.trace.values[trace_start + reports] = value;
        reports++;
    }
};

#define KERNEL_ENTRY(name, ...)                                                                    \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__)                                      \
        name##_entry(KERNEL_PARAMETER(kernel_args) args);                                          \
    EXPORT_KERNEL(name)                                                                            \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__)                                      \
        name##_entry([[maybe_unused]] KERNEL_PARAMETER(kernel_args) args)

#define KERNEL_WITH_BODY(name, ...)                                                                \
    __device__ static __forceinline__ void name##_body(Thread &self);                              \
    KERNEL_ENTRY(name, __VA_ARGS__) {                                                              \
        Thread(args).run<name##_body>();                                                           \
    }                                                                                              \
    __device__ static __forceinline__ void name##_body([[maybe_unused]] Thread &self)

// A kernel that leaves no digest and no record of its warps.
#define SILENT_KERNEL(name) KERNEL_ENTRY(name, MAX_BLOCK_THREADS)

// Defines a kernel. The body follows, and in it `self` is the Thread.
#define KERNEL(name) KERNEL_WITH_BODY(name, MAX_BLOCK_THREADS)

// Like KERNEL, for blocks of SATURATING_THREADS. Each thread may use the maximum number of
// registers.
#define SATURATING_KERNEL(name) KERNEL_WITH_BODY(name, SATURATING_THREADS, 1)

template <typename T>
__device__ inline uint64_t to_bits(T value) {
    static_assert(sizeof value <= sizeof(uint64_t), "a result is at most 64 bits");
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

template <typename T>
__device__ inline T from_bits(uint64_t bits) {
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Calls `visit(tile)` for static tiles of 2, 4, … lanes, up to a whole warp.
template <unsigned Size = 2, typename Visit>
__device__ __forceinline__ void for_each_tile(Visit visit) {
    if constexpr (Size <= MAX_WARP_WIDTH) {
        if (Size > warp_width())
            return;
        // Spelt out, since HIP 5.7 finds sync() ambiguous on the deduced type.
        const cg::thread_block_tile<Size> tile = cg::tiled_partition<Size>(cg::this_thread_block());
        visit(tile);
        for_each_tile<2 * Size>(visit);
    }
}
