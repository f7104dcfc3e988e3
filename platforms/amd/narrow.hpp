// Helpers for the rows of instructions_gfx950.def that convert gfx950's 6-bit formats, 32 numbers
// at a time. A row has only 64 bits of each operand and of its result, so these spread the operands
// and add up the results. probes/instructions/narrow.h does the same on the host.
#pragma once

#ifdef __gfx950__

using TwoBfloats = Vector<__bf16, 2>;
using SixBitWords = Vector<uint32_t, 6>;

// `Length` elements, which are those of `pattern` over and over.
template <int Length, typename T, int Period>
__device__ inline Vector<T, Length> repeated(Vector<T, Period> pattern) {
    Vector<T, Length> all;
#pragma unroll
    for (int i = 0; i < Length; i++)
        all[i] = pattern[i % Period];
    return all;
}

__device__ inline SixBitWords six_bit_words(uint64_t a, uint64_t b) {
    const auto first = __builtin_bit_cast(Vector<uint32_t, 2>, a);
    const auto second = __builtin_bit_cast(Vector<uint32_t, 2>, b);
    return {first.x, first.y, second.x, second.y, first.x ^ second.y, first.y + second.x};
}

// The sum of the first `Words` words of `all`, each times an odd number of its own.
template <int Words, typename All>
__device__ inline uint32_t weighted_sum(All all) {
    const auto words = __builtin_bit_cast(Vector<uint32_t, sizeof all / 4>, all);
    uint32_t sum = 0;
#pragma unroll
    for (int i = 0; i < Words; i++)
        sum += words[i] * (2 * i + 1);
    return sum;
}

#endif
