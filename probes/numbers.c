#include "probes/numbers.h"

#include <math.h>

const struct number_format int8_format = {"int8", 8, 0};
const struct number_format uint8_format = {"uint8", 8, 0};
const struct number_format int32_format = {"int", 32, 0};
const struct number_format half_format = {"half", 16, 10};
const struct number_format bfloat16_format = {"bfloat16", 16, 7};
const struct number_format float_format = {"float", 32, 23};
const struct number_format double_format = {"double", 64, 52};

static uint64_t low_bits(uint32_t count) {
    return UINT64_MAX >> (64 - count);
}

int number_max_exponent(const struct number_format *format) {
    return (int)low_bits(format->bits - format->fraction_bits - 2);
}

uint64_t number_encode(const struct number_format *format, double value) {
    if (value == 0)
        return 0;
    int exponent = 0;
    const double significand = frexp(fabs(value), &exponent);
    const uint64_t rounded = (uint64_t)llrint(ldexp(significand, (int)format->fraction_bits + 1));
    // The leading one, and any carry from rounding, add to the exponent.
    const int biased = exponent - 2 + number_max_exponent(format);
    const uint64_t magnitude = ((uint64_t)biased << format->fraction_bits) + rounded;
    return (uint64_t)(value < 0) << (format->bits - 1) | magnitude;
}

double number_decode(const struct number_format *format, uint64_t bits) {
    const uint64_t magnitude = bits & low_bits(format->bits - 1);
    if (magnitude == 0)
        return 0;
    const uint64_t fraction = magnitude & low_bits(format->fraction_bits);
    const int exponent = (int)(magnitude >> format->fraction_bits) - number_max_exponent(format);
    const double value = ldexp((double)(fraction | (uint64_t)1 << format->fraction_bits),
                               exponent - (int)format->fraction_bits);
    return magnitude == bits ? value : -value;
}

uint64_t number_add(const struct number_format *format, uint64_t a, uint64_t b) {
    if (format->fraction_bits == 0)
        return (a + b) & low_bits(format->bits);
    if (a == 0 || b == 0)
        return a | b;
    return number_encode(format, number_decode(format, a) + number_decode(format, b));
}
