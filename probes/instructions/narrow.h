// Formulas for the formats of 4 and 6 bits. Unlike the wider ones, those have no infinity or NaN:
// their top exponent holds ordinary numbers, and what is too large becomes the largest of them.
#pragma once

#include <math.h>

#include "probes/numbers.h"

// What a scale's exponent alone stands for.
static inline long double power_of(long double scale) {
    return scalbnl(1, ilogbl(scale));
}

// The value of the low bits of `bits`.
static inline long double narrow_value(const struct number_format *format, uint64_t bits) {
    const uint64_t magnitude = bits & low_ones(format->bits - 1);
    const uint64_t exponent = magnitude >> format->fraction_bits ?: 1;
    const long double value =
        scalbnl((long double)(magnitude - ((exponent - 1) << format->fraction_bits)),
                (int)exponent - number_bias(format) - (int)format->fraction_bits);
    return bits >> (format->bits - 1) & 1 ? -value : value;
}

// Rounds to nearest, and ties to even.
static inline uint64_t narrow_bits(const struct number_format *format, long double value) {
    uint64_t bits = 0;
    for (; bits < low_ones(format->bits - 1); bits++) {
        const long double tie = (narrow_value(format, bits) + narrow_value(format, bits + 1)) / 2;
        if (fabsl(value) < tie || (fabsl(value) == tie && bits % 2 == 0))
            break;
    }
    return bits | (uint64_t)(value < 0) << (format->bits - 1);
}

static inline uint64_t two_nibbles(long double low, long double high) {
    return narrow_bits(&e2m1_format, low) | narrow_bits(&e2m1_format, high) << 4;
}

// The functions below match those of platforms/amd/narrow.hpp.
enum { SIX_BIT_COUNT = 32, SIX_BIT_WORDS = 6 };

static inline uint32_t weighted_sum(const uint32_t *words, uint32_t count) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += words[i] * (2 * i + 1);
    return sum;
}

// The sum of the words that hold `even` and `odd` in turn, 32 numbers in all.
static inline uint32_t sum_narrowed(const struct number_format *format, long double even,
                                    long double odd) {
    const uint64_t pair = narrow_bits(format, even) | narrow_bits(format, odd) << 6;
    uint32_t words[SIX_BIT_WORDS] = {0};
    for (uint32_t bit = 0; bit < 6 * SIX_BIT_COUNT; bit++)
        words[bit / 32] |= (uint32_t)(pair >> bit % 12 & 1) << bit % 32;
    return weighted_sum(words, SIX_BIT_WORDS);
}

// The sum of the words that hold 32 numbers, made from `a` and `b`, once they are scaled and
// `wide`.
static inline uint32_t sum_widened(const struct number_format *format,
                                   const struct number_format *wide, uint64_t a, uint64_t b,
                                   long double scale) {
    const uint32_t from[SIX_BIT_WORDS + 1] = {
        (uint32_t)a,         (uint32_t)(a >> 32),     (uint32_t)b,
        (uint32_t)(b >> 32), (uint32_t)(a ^ b >> 32), (uint32_t)((a >> 32) + b)};
    uint32_t to[SIX_BIT_COUNT] = {0};
    for (uint32_t i = 0; i < SIX_BIT_COUNT; i++) {
        const uint32_t *const at = from + 6 * i / 32;
        const uint64_t bits = ((uint64_t)at[1] << 32 | at[0]) >> 6 * i % 32;
        to[i * wide->bits / 32] |= (uint32_t)number_encode(wide, narrow_value(format, bits) * scale)
                                   << i * wide->bits % 32;
    }
    return weighted_sum(to, SIX_BIT_COUNT * wide->bits / 32);
}
