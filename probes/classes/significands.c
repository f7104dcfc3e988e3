#include "probes/classes/significands.h"

#include <assert.h>

#include "common/macros.h"

// Shifts the leading one to the top of `length` bits.
static uint64_t normalised(uint64_t bits, int length) {
    return shifted_right(bits, bit_length(bits) - length);
}

// Modulo 2^64. Each of Newton's steps doubles the count of right bits.
static uint64_t inverse_of(uint64_t odd) {
    uint64_t inverse = 3 * odd ^ 2;
    for (int right = 5; right < 64; right *= 2)
        inverse *= 2 - odd * inverse;
    return inverse;
}

uint64_t factor_for_low_bits(uint64_t a, uint64_t wanted, int length) {
    return with_length(wanted * inverse_of(a >> __builtin_ctzll(a)), length);
}

// Sets b so that the product is just below `wanted`, or just above it, after its leading one.
static void aim_high_bits(struct significands *terms, uint64_t wanted, bool above) {
    assert(terms->a_length > 0 && terms->a > 0);
    const uint128 product = (uint128)with_length(wanted, terms->precision) << terms->a_length;
    const uint64_t quotient = normalised((uint64_t)(product / terms->a), terms->precision);
    terms->b = with_length(quotient + above, terms->precision);
}

// Sets a at random, and b so that the product ends in `wanted`.
static void aim_low_bits(struct significands *terms, uint64_t wanted, struct choices *choices) {
    terms->a = with_length(random_bits(choices), terms->a_length) | 1;
    terms->b = factor_for_low_bits(terms->a, wanted, terms->precision);
}

static uint64_t pattern_or_random(struct choices *choices, int length, int random_one_in) {
    return with_length(one_in(choices, random_one_in) ? random_bits(choices)
                                                      : bit_pattern(choices, length),
                       length);
}

// A bit pattern stands in the second factor, or in either half of the product.
static void choose_patterned_product(struct significands *terms, struct choices *choices) {
    terms->a = pattern_or_random(choices, terms->a_length, 4);
    const uint64_t wanted = bit_pattern(choices, terms->precision);
    const int place = between(choices, 0, 4);
    if (place == 0)
        terms->b = factor_for_low_bits(terms->a, wanted, terms->precision);
    else if (place == 1)
        aim_high_bits(terms, wanted, one_in(choices, 2));
    else
        terms->b = with_length(wanted, terms->precision);
}

static int whole_or_shorter(struct choices *choices, int length) {
    return one_in(choices, 2) ? length : between(choices, 1, length);
}

// A factor and its inverse modulo 2^precision, or the negative of that. Of many such pairs, this is
// the one whose product differs from 1, or -1, only in its highest bits.
static void choose_longest_run(const struct significands *terms, struct choices *choices,
                               uint64_t *a, uint64_t *b) {
    enum { TRIES = 24 };
    const uint64_t unit = one_in(choices, 2) ? 1 : UINT64_MAX;
    const int length = between(choices, 1, terms->a_length);
    uint128 longest = 0;
    for (int i = 0; i < TRIES; i++) {
        const uint64_t factor = with_length(random_bits(choices) | 1, length);
        const uint64_t inverse = unit * inverse_of(factor) & ones_below(terms->precision);
        const uint128 rest = (uint128)factor * inverse - (uint128)(int64_t)unit;
        if ((rest & -rest) >= longest)
            longest = rest & -rest, *a = factor, *b = inverse;
    }
}

// A product whose last set bit lies below a long run of zeros or ones.
static void choose_product_with_run(struct significands *terms, struct choices *choices) {
    const int precision = terms->precision, way = between(choices, 0, 7);
    uint64_t a = 1, b = 1;
    if (way == 0) { // by a power of two
        b = with_length(bit_pattern(choices, precision), precision);
        b &= ~ones_below(between(choices, 0, precision - 1));
        b |= single_bit(choices, precision);
    } else if (way == 1 && terms->a_length > 1) { // (x + 1)(x - 1) is x² - 1
        a += (uint64_t)1 << whole_or_shorter(choices, terms->a_length - 1);
        b = a - 2;
    } else if (way <= 3 && terms->a_length > 1) { // a power of two, but for a remainder
        const int length = between(choices, 2, terms->a_length);
        a = one_in(choices, 4)   ? with_length(random_bits(choices) | 1, length)
            : one_in(choices, 2) ? with_length(1, length)
                                 : ones_below(length);
        assert(a > 0);
        b = (uint64_t)(((uint128)1 << (length - 1 + whole_or_shorter(choices, precision))) / a);
        b += one_in(choices, 2);
    } else if (way >= 6) {
        choose_longest_run(terms, choices, &a, &b);
    } else { // 1 or -1, modulo a power of two
        a |= pattern_or_random(choices, whole_or_shorter(choices, terms->a_length), 2);
        b = one_in(choices, 2) ? inverse_of(a) : -inverse_of(a);
        b &= ones_below(whole_or_shorter(choices, precision));
    }
    terms->a = normalised(a, terms->a_length);
    terms->b = normalised(b, precision);
}

// An alignment that puts the addend's last place at, or somewhat below, the top of the run that
// follows the product's last set bit.
static int alignment_at_run(const struct significands *terms, struct choices *choices) {
    const uint128 product = product_of(terms);
    const uint128 above = product >> bit_length(product & -product), changes = above ^ above >> 1;
    const int head = bit_length(above) - bit_length(changes & -changes);
    const int overlap = between(choices, 0, one_in(choices, 2) ? 2 : terms->precision / 2);
    return terms->precision - head - overlap;
}

// The bits of the product that lie in the addend's places.
static uint64_t product_beside_addend(const struct significands *terms) {
    const uint128 product = product_of(terms);
    return shifted_right(product, bit_length(product) + terms->alignment - terms->precision);
}

// Sets c so that the sum has these bits in c's places.
static void aim_sum(struct significands *terms, uint64_t wanted) {
    const uint64_t beside = product_beside_addend(terms);
    terms->c = terms->subtracts ? wanted + beside : wanted - beside;
}

// Every shift that an aligner has, and some far beyond it.
static void class_alignment(struct significands *terms, struct choices *choices, int top) {
    const int precision = terms->precision, range = between(choices, 0, 7);
    choose_patterned_product(terms, choices);
    terms->c = bit_pattern(choices, precision);
    terms->alignment = range == 0   ? between(choices, -2, 2)
                       : range == 1 ? between(choices, precision - 1, precision + 3)
                       : range == 2 ? between(choices, -top, top)
                                    : between(choices, -2 * precision - 4, precision + 4);
}

// A sum with a bit pattern, which gives ties, and roundings that carry far.
static void class_patterned_sum(struct significands *terms, struct choices *choices) {
    choose_patterned_product(terms, choices);
    terms->alignment = between(choices, -2 * terms->precision, terms->precision);
    aim_sum(terms, bit_pattern(choices, terms->precision));
}

// A carry or a borrow that runs through the product's low bits, and on through the addend's.
static void class_long_carry(struct significands *terms, struct choices *choices) {
    const int precision = terms->precision;
    if (one_in(choices, 3)) {
        const uint64_t last = single_bit(choices, one_in(choices, 2) ? precision : 4);
        aim_low_bits(terms, one_in(choices, 2) ? last : -last, choices);
        terms->alignment = between(choices, -precision - 8, 8);
    } else {
        choose_product_with_run(terms, choices);
        terms->alignment =
            one_in(choices, 4) ? between(choices, -1, precision) : alignment_at_run(terms, choices);
    }
    const uint64_t head = one_in(choices, 2) ? 0 : random_bits(choices);
    const int run = between(choices, 1, precision);
    aim_sum(terms, (head << run) + (uint64_t)between(choices, -1, 1));
}

// The addend is the product, down to any place.
static void class_cancellation(struct significands *terms, struct choices *choices) {
    const int precision = terms->precision;
    const int length = between(choices, 1, precision - 1);
    const bool addend_larger = one_in(choices, 2);
    uint64_t left = addend_larger; // what remains, in the addend's last places
    if (one_in(choices, 4)) {      // only `length` bits at the product's very end remain
        const uint64_t end = pattern_or_random(choices, length, 2);
        aim_low_bits(terms, addend_larger ? -end : end, choices);
    } else {
        (one_in(choices, 4) ? choose_product_with_run : choose_patterned_product)(terms, choices);
        left = one_in(choices, 2) ? one_in(choices, 2) : bit_pattern(choices, length);
    }
    const uint64_t c = product_beside_addend(terms) + (addend_larger ? left : -left);
    terms->alignment = bit_length(c) - precision;
    terms->c = normalised(c, precision) | (terms->alignment < 0 && one_in(choices, 2));
    terms->subtracts = true;
    terms->scaling = SCALE_BY_DIFFERENCE;
}

// The terms are on either side of a power of two, so they cancel although their exponents differ.
static void class_cancellation_across(struct significands *terms, struct choices *choices) {
    const int width = between(choices, 0, terms->precision - 1);
    const bool product_below = one_in(choices, 2);
    const uint64_t side = product_below ? UINT64_MAX : 0;
    if (one_in(choices, 2)) {
        terms->a = pattern_or_random(choices, terms->a_length, 2);
        aim_high_bits(terms, bit_pattern(choices, width) ^ side, !product_below);
    } else {
        terms->a =
            with_length(bit_pattern(choices, between(choices, 0, width)) ^ side, terms->a_length);
        terms->b =
            with_length(bit_pattern(choices, between(choices, 0, width)) ^ side, terms->precision);
    }
    terms->c = bit_pattern(choices, width) ^ ~side;
    terms->alignment = product_below ? 1 : -1;
    terms->subtracts = true;
    terms->scaling = SCALE_BY_DIFFERENCE;
}

// One low bit of the product keeps the sum from being exact, or a tie.
static void class_sticky_product(struct significands *terms, struct choices *choices) {
    const int precision = terms->precision;
    choose_product_with_run(terms, choices);
    terms->c = bit_pattern(choices, precision);
    if (one_in(choices, 8)) {
        terms->alignment = -4 * precision;
    } else if (one_in(choices, 3)) {
        terms->alignment = alignment_at_run(terms, choices);
        terms->alignment += between(choices, 0, 2);
    } else {
        terms->alignment = between(choices, one_in(choices, 4) ? precision - 2 : -2, precision + 2);
    }
}

// One low bit of the addend does so. The addend's head cancels the product's last bits.
static void class_sticky_addend(struct significands *terms, struct choices *choices) {
    const int precision = terms->precision, length = between(choices, 1, precision);
    const uint64_t head =
        with_length(one_in(choices, 2) ? 0 : bit_pattern(choices, length), length);
    aim_low_bits(terms, terms->subtracts ? head : -head, choices);
    const bool anywhere = length == precision || one_in(choices, 4);
    const uint64_t sticky = single_bit(choices, precision - (anywhere ? 1 : length));
    const uint64_t c = one_in(choices, 4) ? normalised(head, precision) - sticky
                                          : normalised(head, precision) ^ sticky;
    terms->alignment = length + bit_length(c) - precision - bit_length(product_of(terms));
    terms->c = normalised(c, precision);
    terms->scaling = SCALE_BY_ADDEND;
}

struct significands choose_significands(const struct number_format *format, int a_length,
                                        struct choices *choices) {
    // A class stands here more often if it has more cases.
    static void (*const classes[])(struct significands *, struct choices *) = {
        class_patterned_sum,  class_long_carry,    class_long_carry,          class_long_carry,
        class_cancellation,   class_cancellation,  class_cancellation_across, class_sticky_product,
        class_sticky_product, class_sticky_addend,
    };
    struct significands terms = {
        .precision = precision_of(format), .a_length = a_length, .subtracts = one_in(choices, 2)};
    if (one_in(choices, 6))
        class_alignment(&terms, choices, top_exponent(format));
    else
        classes[between(choices, 0, ARRAY_SIZE(classes) - 1)](&terms, choices);
    return terms;
}
