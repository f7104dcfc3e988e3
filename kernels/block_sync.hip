// Tests the block barrier, both as __syncthreads() and as thread_block::sync().

#include "kernels/slots.hpp"

// Machine code: barrier, shared_memory
KERNEL(block_sync) {
    Slots slots(self);
    const cg::thread_block block = cg::this_thread_block();
    slots.exchange(self.block_size, BLOCK_SYNC_PHASES, [] { __syncthreads(); });
    slots.exchange(self.block_size, BLOCK_SYNC_PHASES, [&] { block.sync(); });
}
