// Blocks that pass values through global memory, with only the grid's barrier to order them.

#include "kernels/grid_sync.h"
#include "kernels/kernel.hpp"

// Sums this thread's share of `words`. Together, the threads of a block read every word.
__device__ static uint64_t sum_share(const Thread &self, const uint32_t *words, uint32_t count) {
    uint64_t sum = 0;
    for (uint32_t i = self.rank; i < count; i += self.block_size)
        sum += words[i];
    return sum;
}

// Machine code: barrier, grid_barrier
KERNEL(grid_sync) {
    const cg::grid_group grid = cg::this_grid();
    auto *cells = static_cast<uint32_t *>(self.args.scratch);
    uint32_t *slots = cells + GRID_SYNC_CELLS;
    const uint32_t threads = self.args.blocks * self.block_size;
    const uint32_t most = threads < GRID_SYNC_CELLS ? threads : uint32_t{GRID_SYNC_CELLS};
    const uint32_t rank = self.block * self.block_size + self.rank;

    KEEP_ROLLED
    for (uint32_t phase = 0; phase < GRID_SYNC_PHASES; phase++) {
        const auto word = [&](uint32_t stream, uint32_t item) {
            return static_cast<uint32_t>(self.draw(phase * GRID_SYNC_STREAMS + stream, item));
        };
        if (self.rank == 0)
            slots[self.block] = word(STREAM_SLOTS, self.block);
        grid.sync();
        self.report(sum_share(self, slots, self.args.blocks));

        const uint32_t count = most - word(STREAM_CHOICES, CHOICE_COUNT) % (most / 2);
        if (rank < count)
            cells[rank] = word(STREAM_CELLS, rank);
        grid.sync();
        if (rank == word(STREAM_CHOICES, CHOICE_WRITER) % threads)
            cells[word(STREAM_CHOICES, CHOICE_CELL) % count] = word(STREAM_CHOICES, CHOICE_VALUE);
        grid.sync();
        self.report(sum_share(self, cells, count));
    }
}
