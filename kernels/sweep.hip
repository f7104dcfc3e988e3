// Writes a pattern to memory, and checks it. Unlike a probe's kernels, this one compares on the
// GPU: a digest would lose the address of a cell that fails only once.

#include "kernels/kernel.hpp"
#include "kernels/sweep.h"

namespace {

// Accesses of 16 bytes are what it takes to saturate the memory.
struct alignas(16) WordPair {
    uint64_t low, high;
};

// The pairs of words that one thread covers in its tile, and the value that each should hold.
class SweptColumn {
  public:
    __device__ explicit SweptColumn(const sweep_args &args) {
        const uint32_t tile = (args.first_tile + blockIdx.x * args.tile_step) % gridDim.x;
        const uint64_t word = uint64_t{tile} * SWEEP_TILE_WORDS + uint64_t{threadIdx.x} * 2;
        const uint64_t index = args.first_index + word;
        first = reinterpret_cast<WordPair *>(args.words + word);
        bases = {sweep_rotated_base(&args.pattern, index),
                 sweep_rotated_base(&args.pattern, index + 1)};
        stride = args.pattern.stride;
        product = index * stride;
    }

    __device__ WordPair *place(uint32_t row) const {
        return first + size_t{row} * SWEEP_THREADS;
    }

    __device__ WordPair value(uint32_t row) const {
        const uint64_t low = product + uint64_t{row} * 2 * SWEEP_THREADS * stride;
        return {bases.low ^ low, bases.high ^ (low + stride)};
    }

  private:
    WordPair *first;
    WordPair bases;
    uint64_t stride, product;
};

__device__ inline void compare_word(sweep_outcome *outcome, const uint64_t *place,
                                    uint64_t expected, uint64_t actual) {
    if (actual == expected || atomicExch(&outcome->claimed, 1U) != 0)
        return;
    outcome->address = reinterpret_cast<uint64_t>(place);
    outcome->expected = expected;
    outcome->actual = actual;
}

} // namespace

extern "C" __global__ void __launch_bounds__(SWEEP_THREADS)
    sweep_write_entry(KERNEL_PARAMETER(sweep_args) args) {
    const SweptColumn column(args);
    UNROLLED
    for (uint32_t row = 0; row < SWEEP_PAIRS_PER_THREAD; row++) {
        const WordPair value = column.value(row);
        *column.place(row) = {over_link(column.place(row), value.low), value.high};
    }
}
EXPORT_KERNEL(sweep_write)

extern "C" __global__ void __launch_bounds__(SWEEP_THREADS)
    sweep_check_entry(KERNEL_PARAMETER(sweep_args) args) {
    constexpr uint32_t IN_FLIGHT = 8;
    const SweptColumn column(args);
    KEEP_ROLLED
    for (uint32_t row = 0; row < SWEEP_PAIRS_PER_THREAD; row += IN_FLIGHT) {
        WordPair loaded[IN_FLIGHT];
        UNROLLED
        for (uint32_t i = 0; i < IN_FLIGHT; i++)
            loaded[i] = *column.place(row + i);
        UNROLLED
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            const WordPair *place = column.place(row + i), value = column.value(row + i);
            compare_word(args.outcome, &place->low, value.low, over_link(place, loaded[i].low));
            compare_word(args.outcome, &place->high, value.high, loaded[i].high);
        }
    }
    if (threadIdx.x == 0)
        atomicAdd(&args.outcome->tiles, 1U);
}
EXPORT_KERNEL(sweep_check)
