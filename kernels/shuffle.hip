// Every shuffle of every type on every tile size, then the plain warp intrinsics and votes.
// Each step draws fresh bits, from a stream that counts the steps.

#include "kernels/kernel.hpp"

namespace {

constexpr uint32_t VOTES = 16;

struct Shuffler {
    Thread &self;
    uint32_t stream = 0;

    // A read from a thread that a partial tile lacks is undefined, and left out.
    template <typename T>
    __device__ void report_from(uint32_t source_rank, T value) {
        if (source_rank < self.block_size)
            self.report(to_bits(value));
    }

    template <typename T, typename Any, typename Up, typename Down, typename Xor>
    __device__ __forceinline__ void steps(uint32_t size, Any any, Up up, Down down, Xor across) {
        const uint32_t rank = self.rank, lane = rank % size;
        KEEP_ROLLED
        for (uint32_t step = 0; step < size; step++, stream += 2) {
            const T value = from_bits<T>(self.draw(stream, rank));
            const auto source = static_cast<uint32_t>(self.draw(stream + 1, rank)) % (2 * size);
            report_from(rank - lane + source % size, any(value, source));
            report_from(rank, up(value, step));
            report_from(lane + step < size ? rank + step : rank, down(value, step));
            report_from(rank ^ step, across(value, step));
        }
    }

    template <typename T>
    __device__ __forceinline__ void tiles() {
        for_each_tile([&](const auto &tile) {
            steps<T>(
                static_cast<uint32_t>(tile.size()),
                [&](T value, uint32_t source) { return tile_shfl(tile, value, source); },
                [&](T value, uint32_t delta) { return tile.shfl_up(value, delta); },
                [&](T value, uint32_t delta) { return tile.shfl_down(value, delta); },
                [&](T value, uint32_t mask) { return tile.shfl_xor(value, mask); });
        });
    }

    __device__ void intrinsics() {
        steps<int>(
            warp_width(),
            [](int value, uint32_t source) {
                return __shfl(value, static_cast<int>(source % warp_width()));
            },
            [](int value, uint32_t delta) { return __shfl_up(value, delta); },
            [](int value, uint32_t delta) { return __shfl_down(value, delta); },
            [](int value, uint32_t mask) { return __shfl_xor(value, static_cast<int>(mask)); });
    }

    // Random votes would never make `any` false or `all` true, so some are unanimous, and some
    // are so but for one lane.
    __device__ void votes() {
        KEEP_ROLLED
        for (uint32_t step = 0; step < VOTES; step++, stream++) {
            const uint64_t bits = self.draw(stream, self.rank / warp_width());
            const uint64_t sparse = step % 8 < 2 ? 0 : uint64_t{1} << bits % warp_width();
            const uint64_t pattern = step % 8 < 4 ? sparse : bits;
            const int yes = static_cast<int>((pattern >> self.rank % warp_width() ^ step) & 1);
            self.report(__ballot(yes));
            self.report(__any(yes) != 0);
            self.report(__all(yes) != 0);
        }
    }
};

} // namespace

// Machine code: shuffle
KERNEL(shuffle) {
    Shuffler shuffler{self};
    shuffler.tiles<int>();
    shuffler.tiles<unsigned>();
    shuffler.tiles<long>();
    shuffler.tiles<unsigned long>();
    shuffler.tiles<long long>();
    shuffler.tiles<unsigned long long>();
    shuffler.tiles<float>();
    shuffler.tiles<double>();
    shuffler.intrinsics();
    shuffler.votes();
}
