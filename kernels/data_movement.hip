// Copies a tile of words by each route in the platform's table, `steps` times, and between the two
// blocks of a cluster.

#include "kernels/data_movement.h"
#include "kernels/kernel.hpp"
#include "platforms/routes.hpp"

namespace {

// Copies the tile by route number `row`. Returns the destination, or null if this architecture
// lacks the route.
__device__ __forceinline__ const uint32_t *take_route(uint32_t row, const Stage &stage) {
    constexpr int ROWS_START = __COUNTER__ + 1;
#define ROUTE(needs, name, code, ...)                                                              \
    case __COUNTER__ - ROWS_START:                                                                 \
        IF_##needs(return __VA_ARGS__);                                                            \
        break;
    switch (row) {
#include ROUTE_TABLE
    }
#undef ROUTE
    return nullptr;
}

constexpr uint32_t ROUTES = 0
#define ROUTE(...) +1 // NOLINT(bugprone-macro-parentheses)
#include ROUTE_TABLE
    ;

__device__ inline void reset_stage(const Stage &stage) {
    for (uint32_t word = stage.rank; word < TILE_WORDS; word += ROUTE_THREADS) {
        stage.shared_from[word] = stage.global_from[word];
        stage.shared_to[word] = stage.global_to[word] = 0;
    }
    publish_to_engines();
}

// Threads read in reverse order, so that a word is checked by a different warp from the one that
// copied it.
__device__ inline void report_tile(Thread &self, const volatile uint32_t *tile) {
    KEEP_ROLLED
    for (uint32_t word = ROUTE_THREADS - 1 - self.rank; word < TILE_WORDS; word += ROUTE_THREADS)
        self.report(tile[word]);
}

} // namespace

// Machine code: route_table
KERNEL(routes) {
    auto *shared = static_cast<uint32_t *>(dynamic_shared());
    auto *global = static_cast<uint32_t *>(self.args.scratch) +
                   self.block * (TILE_WORDS + ROUTE_SPARE_BYTES / sizeof(uint32_t));
    KEEP_ROLLED
    for (uint32_t move = 0; move < self.args.steps * ROUTES; move++) {
        const Stage stage = {reinterpret_cast<const uint32_t *>(self.args.inputs) +
                                 tile_start(move),
                             global,
                             shared,
                             shared + TILE_WORDS,
                             global + TILE_WORDS,
                             shared + 2 * TILE_WORDS,
                             self.rank,
                             move / ROUTES,
                             static_cast<uint32_t>(self.draw(0, move))};
        reset_stage(stage);
        __syncthreads();
        const uint32_t *landed = take_route(move % ROUTES, stage);
        __syncthreads();
        if (landed)
            report_tile(self, landed);
        __syncthreads();
    }
}

// Each block of a pair stores to the other's shared memory, loads from it, and sends to it.
// Machine code: pairs
KERNEL(pairs) {
    IF_PAIRS({
        auto *mine = static_cast<uint32_t *>(dynamic_shared());
        uint32_t *theirs = partners_shared(mine);
        const uint32_t across = ROUTE_THREADS - 1 - self.rank;
        const auto word = [&](uint32_t way, uint32_t block) {
            return static_cast<uint32_t>(self.draw(way, self.rank) ^ self.draw(~0U, block));
        };
        const auto key = static_cast<uint32_t>(self.draw(~0U, self.block ^ 1));
        for (uint32_t way = 0; way < PAIR_WAYS; way++) {
            pair_sync();
            if (way == 0)
                theirs[self.rank] = word(way, self.block);
            else if (way == 1)
                mine[self.rank] = word(way, self.block);
            else
                send_to_partner(mine + self.rank, word(way, self.block), mine + ROUTE_THREADS);
            pair_sync();
            self.report((way == 1 ? theirs : mine)[across] ^ key);
        }
    })
}
