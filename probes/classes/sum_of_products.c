// Operands for matrix units. Which numbers meet in a sum is up to the chip, so each array is made
// such that any few products of the two are likely to be in the class.

#include "probes/classes/classes.h"

// The biased exponents of one array's numbers, and how many low bits of their fractions vary.
struct spread {
    int least, most, width;
};

// Integers have no exponent, and the formats below 8 bits too few for classes of their own.
static bool has_classes(const struct number_format *format) {
    return format->fraction_bits > 0 && format->bits >= 8;
}

static void choose_spreads(const struct number_format *operand, const struct number_format *sum,
                           enum sum_class kind, struct choices *choices, struct spread spreads[2]) {
    const int bias = number_bias(operand), top = top_exponent(operand);
    const int width = (int)operand->fraction_bits;
    if (kind == SUM_ALIGNMENT) { // products lie up to a sum's precision apart, and a little more
        const int reach = clamped(precision_of(sum) / 4 + 2, 0, bias - 1);
        spreads[0] = spreads[1] = (struct spread){bias - reach, bias + reach, width};
    } else if (kind == SUM_CANCELLATION) { // products differ only in their last bits
        for (int side = 0; side < 2; side++) {
            const int exponent = between(choices, bias - bias / 4, bias + bias / 4);
            spreads[side] = (struct spread){exponent, exponent, between(choices, 1, width)};
        }
    } else if (one_in(choices, 3)) { // sums overflow, if the operands' range allows it
        const int other = clamped(number_max_exponent(sum) - top + 2 * bias, 2, top);
        spreads[0] = (struct spread){top - 1, top, width};
        spreads[1] = (struct spread){other - 1, other, width};
    } else { // subnormals of each length, and likewise subnormal sums
        spreads[0] = (struct spread){1 - width, 1, width};
        spreads[1] = (struct spread){clamped(bias - width, 1, bias), bias + 2, width};
    }
}

static uint64_t choose_element(const struct number_format *format, enum sum_class kind,
                               struct spread spread, struct choices *choices) {
    if (!has_classes(format))
        return bit_pattern(choices, (int)format->bits);
    const uint64_t sign = random_bits(choices) & sign_bit(format);
    if (kind == SUM_EXTREMES && one_in(choices, 32))
        return sign | special_number(format, choices);
    const int biased = between(choices, spread.least, spread.most);
    return sign | number_from_parts(format, biased, bit_pattern(choices, spread.width));
}

void classes_sum_of_products(const struct number_format *operand, const struct number_format *sum,
                             enum sum_class kind, struct choices *choices, uint64_t *first,
                             uint64_t *second, uint32_t words) {
    struct spread spreads[2] = {0};
    if (has_classes(operand))
        choose_spreads(operand, sum, kind, choices, spreads);
    const bool swapped = one_in(choices, 2);
    const uint32_t elements = elements_in_word(operand);
    for (uint32_t word = 0; word < words; word++) {
        first[word] = second[word] = 0;
        for (uint32_t shift = 0; shift < elements * operand->bits; shift += operand->bits) {
            // Zeros leave about two numbers in each of the first array's words.
            if (between(choices, 1, (int)elements) <= 2)
                first[word] |= choose_element(operand, kind, spreads[swapped], choices) << shift;
            second[word] |= choose_element(operand, kind, spreads[!swapped], choices) << shift;
        }
    }
}
