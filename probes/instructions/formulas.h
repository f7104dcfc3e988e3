// Helpers for the `formula` column of the instruction tables, which gives each instruction's
// expected result in C.
#pragma once

#include <math.h>
#include <stdlib.h>

#include "probes/numbers.h"

// The value of the low `count` bits, as a signed number.
static inline int64_t extended(uint64_t bits, uint64_t count) {
    return (int64_t)(bits << (64 - count)) >> (64 - count);
}

static inline int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}

static inline int ones(uint64_t bits) {
    return __builtin_popcountll(bits);
}

// The number of bits up to and including the highest set one.
static inline int length(uint64_t bits) {
    return bits ? 64 - __builtin_clzll(bits) : 0;
}

static inline uint64_t reversed(uint64_t bits) {
    uint64_t result = 0;
    for (int bit = 0; bit < 64; bit++)
        result = result << 1 | (bits >> bit & 1);
    return result;
}

static inline uint64_t high_product(uint64_t a, uint64_t b) {
    return (uint64_t)(__extension__(unsigned __int128) a * b >> 64);
}

static inline int64_t field(uint64_t bits, uint32_t width, uint32_t number, bool is_signed) {
    const uint64_t value = bits >> number * width & low_ones(width);
    return is_signed ? extended(value, width) : (int64_t)value;
}

// The sum of the products of the first `count` fields of each.
static inline int64_t dot(uint64_t a, uint32_t a_width, uint64_t b, uint32_t b_width,
                          uint32_t count, bool is_signed) {
    int64_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += field(a, a_width, i, is_signed) * field(b, b_width, i, is_signed);
    return sum;
}

static inline uint64_t byte_distances(uint64_t a, uint64_t b) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < 4; i++)
        sum += (uint64_t)llabs(field(a, 8, i, false) - field(b, 8, i, false));
    return sum;
}

// Each four bits of `choices` pick a byte of the two words or, from 8 on, copies of its top bit.
static inline uint64_t permuted(uint64_t low, uint64_t high, uint64_t choices) {
    uint64_t result = 0;
    for (uint32_t i = 0; i < 4; i++, choices >>= 4) {
        const int64_t byte = field(high << 32 | low, 8, choices & 7, true);
        result |= (uint64_t)((choices & 8 ? byte >> 7 : byte) & 0xff) << 8 * i;
    }
    return result;
}

static inline long double saturated(long double value) {
    return value > 1 ? 1 : value > 0 ? value : 0;
}

// Computed in double: a long double cannot hold these results exactly, so it would round them
// twice.
static inline double fma64(long double a, long double b, long double c) {
    return fma((double)a, (double)b, (double)c);
}

static inline double divide64(long double a, long double b) {
    return (double)a / (double)b;
}
