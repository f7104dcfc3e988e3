// A pattern and its inverse through `variant` words of shared memory. Each word is read by another
// thread than wrote it.

#include "kernels/kernel.hpp"

// Machine code: barrier, shared_memory
KERNEL(shared_memory) {
    auto *words = static_cast<uint64_t *>(dynamic_shared());
    const uint32_t count = self.args.variant;
    KEEP_ROLLED
    for (uint32_t pass = 0; pass < 4; pass++) {
        const uint64_t inversion = pass % 2 ? ~uint64_t{0} : 0;
        for (uint32_t word = self.rank; word < count; word += self.block_size)
            words[word] = self.draw(pass / 2, word) ^ inversion;
        __syncthreads();
        for (uint32_t word = self.block_size - 1 - self.rank; word < count; word += self.block_size)
            self.report(words[word]);
        __syncthreads();
    }
}
