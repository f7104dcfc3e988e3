// The sums of the warp_reduce probe, whoever implements them. `Sums<T>` is made from the Thread,
// and has first(), from_head(), to_tail() and, if `sums_to_all`, all().
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/warp_reduce.h"

struct Half {
    uint16_t bits;
    __device__ Half operator+(Half other) const {
        return {half_add(bits, other.bits)};
    }
};

struct BFloat16 {
    uint16_t bits;
    __device__ BFloat16 operator+(BFloat16 other) const {
        return {bfloat16_add(bits, other.bits)};
    }
};

template <typename T>
struct Pair {
    T first, second;
    __device__ Pair operator+(const Pair &other) const {
        return {static_cast<T>(first + other.first), static_cast<T>(second + other.second)};
    }
};

template <typename Sums, typename T>
__device__ __forceinline__ void report_totals(Thread &self, Sums &sums, T value, uint32_t control) {
    const uint32_t size = self.args.variant;
    const bool leads = self.rank % size == 0;
    const T total = sums.first(value);
    if (leads)
        self.report(to_bits(total));
    if constexpr (Sums::sums_to_all)
        self.report(to_bits(sums.all(value)));

    KEEP_ROLLED
    for (int turn = 0; turn < 2; turn++) {
        const auto valid = static_cast<int>(turn == 0 ? size - 1 : control & CONTROL_VALID);
        const T part = sums.first(value, valid);
        if (leads)
            self.report(to_bits(part));
        if constexpr (Sums::sums_to_all)
            self.report(to_bits(sums.all(value, valid)));
    }
}

template <template <typename> class Sums, typename T>
__device__ __forceinline__ void report_sums_of(Thread &self, const uint64_t *&rows) {
    const bool leads = self.rank % self.args.variant == 0;
    KEEP_ROLLED
    for (int filling = 0; filling < REDUCE_FILLINGS; filling++) {
        const uint64_t *mine = rows + self.rank, *controls = mine + ROW_CONTROL * self.block_size;
        rows += REDUCE_ROWS * self.block_size;
        const T value = from_bits<T>(mine[ROW_VALUE * self.block_size]);
        const T second = from_bits<T>(mine[ROW_SECOND_FIELD * self.block_size]);
        const auto control = static_cast<uint32_t>(*controls);

        Sums<T> sums(self);
        report_totals(self, sums, value, control);

        const Pair<T> pair = Sums<Pair<T>>(self).first({value, second});
        if (leads) {
            self.report(to_bits(pair.first));
            self.report(to_bits(pair.second));
        }

        const T from_head = sums.from_head(value, (control & CONTROL_HEAD) != 0);
        if (control & CONTROL_HEAD)
            self.report(to_bits(from_head));
        const T to_tail = sums.to_tail(value, (control & CONTROL_TAIL) != 0);
        if (leads || (controls[-1] & CONTROL_TAIL))
            self.report(to_bits(to_tail));
    }
}

template <template <typename> class Sums>
__device__ __forceinline__ void report_sums(Thread &self) {
    const uint64_t *rows = self.args.inputs;
    report_sums_of<Sums, int8_t>(self, rows);
    report_sums_of<Sums, uint8_t>(self, rows);
    report_sums_of<Sums, int>(self, rows);
    report_sums_of<Sums, float>(self, rows);
    report_sums_of<Sums, double>(self, rows);
    report_sums_of<Sums, Half>(self, rows);
    report_sums_of<Sums, BFloat16>(self, rows);
}

// The shared memory of the logical warp that starts at `first_rank`.
template <typename T>
__device__ inline T *logical_warp_memory(uint32_t first_rank) {
    auto *shared = static_cast<unsigned char *>(dynamic_shared());
    return reinterpret_cast<T *>(shared + first_rank * REDUCE_SHARED_PER_THREAD);
}
