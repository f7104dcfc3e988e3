// Threads that contend for a few counters, whose final values do not depend on who came first.

#include "kernels/atomics.h"
#include "kernels/kernel.hpp"

// Applies each kind of atomic operation to `counters`, at the same time as the block's other
// threads.
__device__ static __forceinline__ void contend(const Thread &self, uint32_t *counters) {
    KEEP_ROLLED
    for (uint32_t iteration = 0; iteration < ATOMIC_ITERATIONS; iteration++) {
        const auto value = static_cast<uint32_t>(self.draw(iteration, self.rank));
        atomicAdd(&counters[COUNTER_ADD], value);
        atomicMax(&counters[COUNTER_MAX], value);
        atomicAdd(&counters[COUNTER_TAKEN], atomicExch(&counters[COUNTER_EXCHANGE], value));
        if (self.rank % CAS_EVERY != iteration)
            continue;
        // A compare-and-swap fails only when another thread's succeeds, so a healthy GPU never runs
        // out of tries.
        uint32_t guess = 0;
        for (uint32_t tries = 0; tries <= self.block_size; tries++) {
            const uint32_t found = atomicCAS(&counters[COUNTER_CAS], guess, guess + value);
            if (found == guess)
                break;
            guess = found;
        }
    }
}

__device__ static __forceinline__ void contend_in_block(Thread &self, uint32_t *counters) {
    contend(self, counters);
    __syncthreads();
    const volatile uint32_t *totals = counters;
    self.report(totals[COUNTER_ADD]);
    self.report(totals[COUNTER_MAX]);
    self.report(totals[COUNTER_CAS]);
    self.report(totals[COUNTER_EXCHANGE] + totals[COUNTER_TAKEN]);
}

// Machine code: shared_atomic, global_atomic
KERNEL(block_atomics) {
    auto *shared = static_cast<uint32_t *>(dynamic_shared());
    if (self.rank < COUNTERS)
        shared[self.rank] = POISON_BYTE * 0x01010101U;
    __syncthreads();
    contend_in_block(self, shared);
    contend_in_block(self, static_cast<uint32_t *>(self.args.scratch) + self.block * COUNTERS);
}

// Threads on all units add to a single global counter.
// Machine code: global_atomic
SILENT_KERNEL(grid_add) {
    const Thread self(args);
    atomicAdd(static_cast<uint32_t *>(args.scratch),
              static_cast<uint32_t>(self.draw(0, self.rank)));
}

KERNEL(grid_total) {
    self.report(*static_cast<const uint32_t *>(self.args.scratch));
}
