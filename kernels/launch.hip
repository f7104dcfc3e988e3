// Minimal kernels that check launching itself: arguments, indexes and dimensions.

#include "kernels/kernel.hpp"
#include "kernels/launch.h"

SILENT_KERNEL(empty) {}

KERNEL(echo) {
    self.report(self.args.seed);
}

// Does no work. Its warps' records tell the host which units exist.
KERNEL(census) {}

__device__ static uint64_t pack(uint32_t x, uint32_t y, uint32_t z) {
    return uint64_t{z} << 48 | uint64_t{y} << 32 | x;
}

KERNEL(indexes) {
    self.report(pack(threadIdx.x, threadIdx.y, threadIdx.z));
    self.report(pack(blockIdx.x, blockIdx.y, blockIdx.z));
    self.report(pack(blockDim.x, blockDim.y, blockDim.z));
    self.report(pack(gridDim.x, gridDim.y, gridDim.z));
    // A grid group is usable in an ordinary launch, as long as it is not synchronised.
    const cg::grid_group grid = cg::this_grid();
    self.report(grid.size());
    self.report(grid.thread_rank());
}

// A kernel with no argument can leave its result only in a global. several_arguments passes it on
// to the host.
__device__ static uint32_t left_behind;

extern "C" __global__ void __launch_bounds__(MAX_BLOCK_THREADS) no_argument_entry() {
    if (threadIdx.x == blockDim.x - 1)
        left_behind = blockDim.x;
}
EXPORT_KERNEL(no_argument)

extern "C" __global__ void several_arguments_entry(uint64_t *results, uint8_t a, double b,
                                                   uint16_t c, float d, three_bytes e, uint32_t f,
                                                   uint64_t g) {
    const uint64_t words[ARGUMENT_RESULTS] = {left_behind, a,          to_bits(b), c,
                                              to_bits(d),  to_bits(e), f,          g};
    for (const uint64_t word : words)
        *results++ = word;
    left_behind = 0;
}
EXPORT_KERNEL(several_arguments)
