// The classes of a multiply-add's significands, apart from the exponents that they are given.
#pragma once

#include "probes/classes/choices.h"

enum sum_scaling {
    SCALE_BY_LARGER_TERM,
    SCALE_BY_DIFFERENCE, // the terms cancel, and the result is far smaller than either
    SCALE_BY_ADDEND,     // the addend is small, and must keep its last bits
};

struct significands {
    int precision; // the length of b and c
    int a_length;  // less than that, if a is subnormal
    uint64_t a, b, c;
    int alignment;  // how many places c's leading bit is above the product's
    bool subtracts; // c and the product have opposite signs
    enum sum_scaling scaling;
};

static inline uint128 product_of(const struct significands *terms) {
    return (uint128)terms->a * terms->b;
}

// Picks a class, and significands from it. Only c's bits below its leading one count.
struct significands choose_significands(const struct number_format *format, int a_length,
                                        struct choices *choices);

// A factor of `length` bits, whose product with `a` ends in the low `length - 1` bits of `wanted`
// and then as many zeros as `a` does.
uint64_t factor_for_low_bits(uint64_t a, uint64_t wanted, int length);
