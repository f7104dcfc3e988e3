// Seeded random choices, and the bit patterns and numbers that the operand classes are built from.
// Make at most one choice among the operands of an operator or a call: C leaves their order open,
// and a seed must give the same operands with every compiler.
#pragma once

#include "probes/numbers.h"

__extension__ typedef unsigned __int128 uint128;

// Any state will do as a seed.
struct choices {
    uint64_t state;
};

static inline uint64_t random_bits(struct choices *choices) {
    choices->state += 0x9e3779b97f4a7c15U;
    const uint128 product = (uint128)choices->state * (choices->state ^ 0xbf58476d1ce4e5b9U);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

// Both ends are included.
static inline int between(struct choices *choices, int least, int most) {
    return least + (int)((random_bits(choices) >> 32) * (uint64_t)(most - least + 1) >> 32);
}

static inline bool one_in(struct choices *choices, int count) {
    return between(choices, 1, count) == 1;
}

static inline int clamped(int value, int least, int most) {
    return value < least ? least : value > most ? most : value;
}

static inline int bit_length(uint128 bits) {
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misses the widening
    const uint64_t high = (uint64_t)(bits >> 64), low = (uint64_t)bits;
    return high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
}

static inline uint64_t ones_below(int place) {
    return place > 0 ? low_ones((uint64_t)place) : 0;
}

// The low `length` bits, with the top one of them set.
static inline uint64_t with_length(uint64_t bits, int length) {
    return (bits & ones_below(length)) | (ones_below(length) ^ ones_below(length - 1));
}

// The low 64 bits after a shift by any count. A negative count shifts left.
static inline uint64_t shifted_right(uint128 bits, int count) {
    if (count >= 128 || count <= -64)
        return 0;
    return (uint64_t)(count < 0 ? bits << -count : bits >> count);
}

// One of the low `width` bits; 0 if there is none.
static inline uint64_t single_bit(struct choices *choices, int width) {
    return width > 0 ? (uint64_t)1 << between(choices, 0, width - 1) : 0;
}

// `width` bits with long runs: one or two bits, a run of ones, or random bits beside a run of
// zeros. Half are inverted.
uint64_t bit_pattern(struct choices *choices, int width);

// The bits of a significand, with its leading one.
static inline int precision_of(const struct number_format *format) {
    return (int)format->fraction_bits + 1;
}

static inline int exponent_width(const struct number_format *format) {
    return (int)format->bits - precision_of(format);
}

// The biased exponent of the largest finite number.
static inline int top_exponent(const struct number_format *format) {
    return (int)ones_below(exponent_width(format)) - 1;
}

static inline uint64_t sign_bit(const struct number_format *format) {
    return (uint64_t)1 << (format->bits - 1);
}

// A finite positive number. Below exponent 1 it is subnormal, and loses the end of its fraction.
uint64_t number_from_parts(const struct number_format *format, int biased, uint64_t fraction);

// A zero, a subnormal, an infinity, a NaN, or a number whose exponent is one of theirs but for a
// few bits. It has no sign.
uint64_t special_number(const struct number_format *format, struct choices *choices);
