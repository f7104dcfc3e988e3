// Kernels that do little but start: they show that a launch happens, and whom it tells what.

#include "kernels/kernel.hpp"

SILENT_KERNEL(empty) {}

KERNEL(echo) {
    self.report(self.args.seed);
}

// Only says where it ran.
KERNEL(census) {}

__device__ static uint64_t pack(uint32_t x, uint32_t y, uint32_t z) {
    return uint64_t{z} << 48 | uint64_t{y} << 32 | x;
}

KERNEL(indexes) {
    self.report(pack(threadIdx.x, threadIdx.y, threadIdx.z));
    self.report(pack(blockIdx.x, blockIdx.y, blockIdx.z));
    self.report(pack(blockDim.x, blockDim.y, blockDim.z));
    self.report(pack(gridDim.x, gridDim.y, gridDim.z));
}
