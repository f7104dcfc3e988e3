// An inclusive prefix sum across the block, in shared memory. Sums wrap.

#include "kernels/kernel.hpp"

__device__ static uint32_t scan(const Thread &self, uint32_t sum) {
    auto *sums = static_cast<uint32_t *>(dynamic_shared());
    for (uint32_t reach = 1; reach < self.block_size; reach *= 2) {
        sums[self.rank] = sum;
        __syncthreads();
        if (self.rank >= reach)
            sum += sums[self.rank - reach];
        __syncthreads();
    }
    return sum;
}

// Machine code: barrier, shared_memory
KERNEL(block_scan) {
    self.report(scan(self, self.rank + 1));
    self.report(scan(self, static_cast<uint32_t>(self.draw(0, self.rank))));
}
