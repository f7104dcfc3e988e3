// Gives each class of significands its exponents, from subnormal to overflowing, and its signs.

#include "probes/classes/classes.h"
#include "probes/classes/significands.h"

// A biased exponent, often at or beyond either end of the format's range.
static int choose_exponent(const struct number_format *format, struct choices *choices) {
    const int precision = precision_of(format), top = top_exponent(format);
    switch (between(choices, 0, 11)) {
    case 0:
        return between(choices, -1, 2);
    case 1:
    case 2:
        return between(choices, -precision - 2, 2);
    case 3:
        return between(choices, 1, 2 * precision + 2);
    case 4:
        return between(choices, top - 1, top + 1);
    case 5:
    case 6: // for the carries of the exponents' adders
        return (int)bit_pattern(choices, exponent_width(format));
    case 7:
        return between(choices, -top / 2 - precision, top + top / 2);
    default:
        return between(choices, 1, top);
    }
}

// How many leading bits of the product are lost in the sum, for an alignment from -1 to 1.
static int cancelled_bits(const struct significands *terms) {
    const uint128 product = product_of(terms) << 2;
    const uint128 whole = with_length(terms->c, terms->precision);
    const int shift = bit_length(product) + terms->alignment - terms->precision;
    const uint128 addend = shift < 0 ? whole >> -shift : whole << shift;
    return bit_length(product) - bit_length(addend > product ? addend - product : product - addend);
}

// The product's biased exponent. What lands on a chosen exponent is the sum, or one of its terms.
static int choose_product_exponent(const struct number_format *format,
                                   const struct significands *terms, struct choices *choices) {
    if (terms->scaling == SCALE_BY_ADDEND && one_in(choices, 2))
        return between(choices, 1, top_exponent(format)) - terms->alignment;
    const int chosen = choose_exponent(format, choices);
    if (terms->scaling == SCALE_BY_DIFFERENCE && one_in(choices, 2))
        return chosen + cancelled_bits(terms);
    const bool by_addend = terms->alignment > 0 ? !one_in(choices, 4) : one_in(choices, 6);
    return by_addend ? chosen - terms->alignment : chosen;
}

static void give_exponents(const struct number_format *format, const struct significands *terms,
                           struct choices *choices, uint64_t operands[3]) {
    const int top = top_exponent(format);
    // The product's exponent is the sum of its factors', and this.
    const int offset =
        bit_length(product_of(terms)) - 2 * terms->precision + 1 - number_bias(format);
    const int sum = choose_product_exponent(format, terms, choices) - offset;
    const int least = clamped(sum - top, 1, top), most = clamped(sum - 1, 1, top);
    const bool subnormal = terms->a_length < terms->precision;
    const int first = subnormal            ? 1
                      : one_in(choices, 3) ? clamped(choose_exponent(format, choices), least, most)
                                           : between(choices, least, most);
    const int second = clamped(sum - first, 1, top);
    const bool swapped = one_in(choices, 2);
    operands[swapped] = subnormal ? terms->a : number_from_parts(format, first, terms->a);
    operands[!swapped] = number_from_parts(format, second, terms->b);
    operands[2] = number_from_parts(format, first + second + offset + terms->alignment, terms->c);
}

// Two subnormal factors, whose product only decides which way an addend of 0 or 1 rounds.
static void choose_total_underflow(int precision, struct choices *choices, uint64_t operands[3]) {
    const bool swapped = one_in(choices, 2);
    operands[swapped] = single_bit(choices, precision);
    operands[!swapped] = bit_pattern(choices, between(choices, 1, precision));
    operands[2] = one_in(choices, 4);
}

void classes_multiply_add(const struct number_format *format, struct choices *choices,
                          uint64_t operands[3]) {
    const int precision = precision_of(format);
    const int a_length = one_in(choices, 4)
                             ? between(choices, 1, one_in(choices, 4) ? 3 : precision - 1)
                             : precision;
    const struct significands terms = choose_significands(format, a_length, choices);
    if (one_in(choices, 64))
        choose_total_underflow(precision, choices, operands);
    else
        give_exponents(format, &terms, choices, operands);
    for (int i = 0, special = one_in(choices, 8) ? between(choices, 1, 7) : 0; special >> i; i++)
        if (special >> i & 1)
            operands[i] = special_number(format, choices);

    const uint64_t sign = sign_bit(format), random = random_bits(choices);
    operands[0] |= random & sign;
    operands[1] |= random << 1 & sign;
    operands[2] |= (operands[0] ^ operands[1] ^ (terms.subtracts ? sign : 0)) & sign;
}

void classes_integer_multiply_add(struct choices *choices, uint64_t operands[3]) {
    const uint64_t a =
        one_in(choices, 4) ? (uint32_t)random_bits(choices) : bit_pattern(choices, 32);
    uint64_t b = bit_pattern(choices, 32);
    if (a != 0 && one_in(choices, 3)) // the pattern goes to the product's low half
        b = (uint32_t)factor_for_low_bits(a, b, 33);
    const bool swapped = one_in(choices, 2);
    operands[swapped] = a;
    operands[!swapped] = b;
    operands[2] = bit_pattern(choices, 64);
    if (one_in(choices, 2)) // or to the sum, by long carries
        operands[2] -= a * b;
}
