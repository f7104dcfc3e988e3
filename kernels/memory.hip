// Writes a pattern to device memory in one kernel and reads it in the next, so that little of it
// comes from a cache. Each block has its own region. `variant` is each thread's count of words, a
// multiple of 8, plus 1 for the inverse pattern.

#include "kernels/kernel.hpp"

namespace {

// Accesses of 16 bytes are what it takes to saturate the memory.
struct alignas(16) TwoWords {
    uint64_t low, high;
};

__device__ TwoWords *first_pair(const Thread &self) {
    const uint64_t per_block = uint64_t{self.args.variant / 2} * self.block_size;
    return static_cast<TwoWords *>(self.args.scratch) + self.block * per_block + self.rank;
}

} // namespace

SILENT_KERNEL(memory_write) {
    const Thread self(args);
    if (self.block >= args.blocks)
        return;
    const uint64_t key = args.variant % 2 ? ~self.block_key() : self.block_key();
    const uint64_t stride = self.draw(1, self.rank) | 1;
    uint64_t word = self.draw(0, self.rank);
    TwoWords *pair = first_pair(self);
    for (uint32_t i = 0; i < args.variant / 2; i++, pair += self.block_size, word += 2 * stride)
        *pair = {word ^ key, (word + stride) ^ key};
}

KERNEL(memory_read) {
    constexpr uint32_t IN_FLIGHT = 4;
    const uint64_t key = self.block_key();
    const TwoWords *pair = first_pair(self);
    KEEP_ROLLED
    for (uint32_t i = 0; i < self.args.variant / 2; i += IN_FLIGHT) {
        TwoWords loaded[IN_FLIGHT];
        for (TwoWords &next : loaded) {
            next = *pair;
            pair += self.block_size;
        }
        for (const TwoWords &next : loaded) {
            self.report(next.low ^ key);
            self.report(next.high ^ key);
        }
    }
}
