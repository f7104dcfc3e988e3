// The sums of the warp_reduce probe, whoever implements them. `Sums<T>` is made from the Thread,
// and has first(), in_place(), from_head(), to_tail() and, if `sums_to_all`, all().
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

template <typename Sums, typename T, typename... Valid>
__device__ __forceinline__ void report_total(Thread &self, Sums &sums, T value, Valid... valid) {
    const T total = sums.first(value, valid...);
    if (self.rank % self.args.variant == 0)
        self.report(to_bits(total));
    if constexpr (Sums::sums_to_all)
        self.report(to_bits(sums.all(value, valid...)));
}

template <typename Flag, typename Sums, typename T>
__device__ __forceinline__ void report_segments(Thread &self, Sums &sums, T value,
                                                const uint64_t *control) {
    const bool head = *control & CONTROL_HEAD, tail = *control & CONTROL_TAIL;
    const T from_head = sums.from_head(value, static_cast<Flag>(head));
    if (head)
        self.report(to_bits(from_head));
    const T to_tail = sums.to_tail(value, static_cast<Flag>(tail));
    if (self.rank % self.args.variant == 0 || (control[-1] & CONTROL_TAIL))
        self.report(to_bits(to_tail));
}

template <template <typename> class Sums, typename T, bool EveryForm = false>
__device__ __forceinline__ void report_sums_of(Thread &self, const uint64_t *&rows,
                                               input_kind last_kind) {
    const uint32_t size = self.args.variant;
    const bool leads = self.rank % size == 0;
    KEEP_ROLLED
    for (int input_kind = 0; input_kind <= last_kind; input_kind++) {
        const uint64_t *mine = rows + self.rank, *control = mine + ROW_CONTROL * self.block_size;
        rows += REDUCE_ROWS * self.block_size;
        const T value = from_bits<T>(mine[ROW_VALUE * self.block_size]);
        T second = from_bits<T>(mine[ROW_SECOND_FIELD * self.block_size]);

        Sums<T> sums(self);
        report_total(self, sums, value);
        if (input_kind == INPUT_RANDOM)
            break;
        KEEP_ROLLED
        for (int iteration = 0; iteration < 2; iteration++)
            report_total(self, sums, value,
                         static_cast<int>(iteration == 0 ? size - 1 : *control & CONTROL_VALID));

        const Pair<T> pair = Sums<Pair<T>>(self).first({value, second});
        if (leads) {
            self.report(to_bits(pair.first));
            self.report(to_bits(pair.second));
        }
        report_segments<int>(self, sums, value, control);

        // One type is enough for these forms: each would add code to load for every size.
        if constexpr (EveryForm) {
            report_segments<uint8_t>(self, sums, second, control);
            sums.in_place(second);
            if (leads)
                self.report(to_bits(second));
        }
    }
}

template <template <typename> class Sums>
__device__ __forceinline__ void report_sums(Thread &self) {
    const uint64_t *rows = self.args.inputs;
    report_sums_of<Sums, int8_t>(self, rows, INPUT_SPARSE);
    report_sums_of<Sums, uint8_t>(self, rows, INPUT_SPARSE);
    report_sums_of<Sums, int, true>(self, rows, INPUT_SPARSE);
    report_sums_of<Sums, float>(self, rows, INPUT_RANDOM);
    report_sums_of<Sums, double>(self, rows, INPUT_RANDOM);
    report_sums_of<Sums, Half>(self, rows, INPUT_RANDOM);
    report_sums_of<Sums, BFloat16>(self, rows, INPUT_RANDOM);
}

// The shared memory of the logical warp that starts at `first_rank`.
template <typename T>
__device__ inline T *logical_warp_memory(uint32_t first_rank) {
    auto *shared = static_cast<unsigned char *>(dynamic_shared());
    return reinterpret_cast<T *>(shared + first_rank * REDUCE_SHARED_PER_THREAD);
}
