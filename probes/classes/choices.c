#include "probes/classes/choices.h"

uint64_t bit_pattern(struct choices *choices, int width) {
    const uint64_t random = random_bits(choices), choice = random_bits(choices);
    const uint64_t first = low_ones((choice & 0xffff) * (uint64_t)(width + 1) >> 16);
    const uint64_t second = low_ones((choice >> 16 & 0xffff) * (uint64_t)(width + 1) >> 16);
    const uint64_t bit = first + 1, other_bit = second + 1, run = first ^ second;
    const uint64_t patterns[16] = {
        0,
        0,
        bit,
        bit,
        bit,
        bit | other_bit,
        first,
        first,
        run,
        random & first,
        random & ~first,
        (random & first) ^ other_bit,
        (random & ~first) ^ other_bit,
        random & run,
        random & ~run,
        random,
    };
    return (patterns[choice >> 60] ^ -(choice >> 59 & 1)) & ones_below(width);
}

uint64_t number_from_parts(const struct number_format *format, int biased, uint64_t fraction) {
    const uint64_t significand = with_length(fraction, precision_of(format));
    if (biased < 1)
        return shifted_right(significand, 1 - biased);
    // The leading one adds 1 to the exponent.
    return ((uint64_t)(clamped(biased, 1, top_exponent(format)) - 1) << format->fraction_bits) +
           significand;
}

uint64_t special_number(const struct number_format *format, struct choices *choices) {
    const int width = (int)format->fraction_bits;
    const uint64_t fraction = one_in(choices, 2)   ? 0
                              : one_in(choices, 2) ? single_bit(choices, width)
                                                   : bit_pattern(choices, width);
    const uint64_t exponents[] = {0, ones_below(exponent_width(format)),
                                  bit_pattern(choices, exponent_width(format))};
    return exponents[between(choices, 0, 2)] << width | fraction;
}
