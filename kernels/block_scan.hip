// Inclusive prefix sums across the block, in shared memory. Sums wrap.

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

// Synchronises only the warp, not the block. `sums` has a word for each lane.
__device__ static uint32_t scan_within_warp(uint32_t *sums, uint32_t lane, uint32_t sum) {
    const uint32_t width = warp_width();
    KEEP_ROLLED
    for (uint32_t reach = 1; reach < width; reach *= 2) {
        sums[lane] = sum;
        warp_sync();
        if (lane >= reach)
            sum += sums[lane - reach];
        warp_sync();
    }
    return sum;
}

// Each warp scans its own values, and then the first scans the totals of all whole warps.
__device__ static uint32_t scan_by_warps(const Thread &self, uint32_t value) {
    STATIC_SHARED(uint32_t, sums, MAX_BLOCK_THREADS + MAX_WARP_WIDTH);
    uint32_t *totals = sums + MAX_BLOCK_THREADS;
    const uint32_t width = warp_width(), warp = self.rank / width, lane = self.rank % width;
    const uint32_t sum = scan_within_warp(sums + self.rank - lane, lane, value);
    if (lane == width - 1)
        totals[warp] = sum;
    __syncthreads();
    if (warp == 0)
        totals[lane] =
            scan_within_warp(sums, lane, lane < self.block_size / width ? totals[lane] : 0);
    __syncthreads();
    return warp == 0 ? sum : sum + totals[warp - 1];
}

// Machine code: barrier, shared_memory
KERNEL(block_scan) {
    self.report(scan(self, self.rank + 1));
    self.report(scan(self, static_cast<uint32_t>(self.draw(0, self.rank))));
    self.report(scan_by_warps(self, static_cast<uint32_t>(self.draw(1, self.rank))));
}
