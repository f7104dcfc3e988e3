// What every kernel is made of. A kernel does its work and reports each result; it never judges
// one. Its probe's reference expects the same results of each thread, in the same order.
#pragma once

#include "platforms/device.hpp"

#include "kernels/contract.h"

// The thread that runs a kernel's body.
class Thread {
  public:
    const uint32_t rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const uint32_t block_size = blockDim.x * blockDim.y * blockDim.z;
    const kernel_args &args;

    __device__ explicit Thread(const kernel_args &launch)
        : args(launch), digest(digest_start(launch.seed)) {
        if (args.trace && rank == args.trace_thread && block < args.blocks) {
            trace = args.trace + uint64_t{block} * args.trace_length;
            trace_room = args.trace_length;
        }
    }

    __device__ uint64_t draw(uint32_t stream, uint32_t item) const {
        return ::draw(args.seed, stream, item);
    }

    // Mixed into what a block stores and out of what it loads: all blocks then expect the same
    // results, yet one that reads another's memory does not get them.
    __device__ uint64_t block_key() const {
        return draw(~0U, block);
    }

    __device__ void report(uint64_t result) {
        digest = digest_fold(digest, result);
        if (trace_room) {
            trace_room--;
            *trace++ = result;
        }
    }

    template <typename Body>
    __device__ __forceinline__ void run(Body body) {
        // A GPU that miscounts blocks must leave poison behind, and not write out of bounds.
        if (block >= args.blocks)
            return;
        wait_cycles(args.linger);
        const uint32_t began_on = unit_register(), start = cycle_counter();
        body(*this);
        args.digests[block * block_size + rank] = digest;
        const uint32_t warps = (block_size + warp_width() - 1) / warp_width();
        if (rank % warp_width() == 0)
            args.warps[block * warps + rank / warp_width()] = {began_on, unit_register(),
                                                               cycles_since(start)};
    }

  private:
    uint64_t digest;
    uint64_t *trace = nullptr;
    uint32_t trace_room = 0;
};

// A kernel that leaves no digest and no record of its warps.
#define SILENT_KERNEL(name)                                                                        \
    extern "C" __global__ void __launch_bounds__(MAX_BLOCK_THREADS)                                \
        name##_entry(KERNEL_PARAMETER(kernel_args) args);                                          \
    EXPORT_KERNEL(name)                                                                            \
    extern "C" __global__ void __launch_bounds__(MAX_BLOCK_THREADS)                                \
        name##_entry([[maybe_unused]] KERNEL_PARAMETER(kernel_args) args)

// Followed by its body, in which `self` is the Thread.
#define KERNEL(name)                                                                               \
    __device__ static __forceinline__ void name##_body(Thread &self);                              \
    SILENT_KERNEL(name) {                                                                          \
        Thread(args).run([](Thread &self) { name##_body(self); });                                 \
    }                                                                                              \
    __device__ static __forceinline__ void name##_body([[maybe_unused]] Thread &self)

// Keeps code small: loading it takes longer than running it.
#if defined(__HIPCC__) || defined(__CUDACC__)
#define KEEP_ROLLED _Pragma("unroll 1")
#else
#define KEEP_ROLLED
#endif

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
