#include "probes/numbers.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const struct number_format int8_format = {"int8", 8, 0, 0};
const struct number_format uint8_format = {"uint8", 8, 0, 0};
const struct number_format int16_format = {"int16", 16, 0, 0};
const struct number_format int32_format = {"int", 32, 0, 0};
const struct number_format int64_format = {"int64", 64, 0, 0};
const struct number_format e2m1_format = {"e2m1", 4, 1, 0};
const struct number_format e2m3_format = {"e2m3", 6, 3, 0};
const struct number_format e3m2_format = {"e3m2", 6, 2, 0};
const struct number_format e4m3_format = {"e4m3", 8, 3, 0};
const struct number_format e5m2_format = {"e5m2", 8, 2, 0};
const struct number_format e4m3_fnuz_format = {"e4m3fnuz", 8, 3, 1};
const struct number_format e5m2_fnuz_format = {"e5m2fnuz", 8, 2, 1};
const struct number_format half_format = {"half", 16, 10, 0};
const struct number_format bfloat16_format = {"bfloat16", 16, 7, 0};
const struct number_format float_format = {"float", 32, 23, 0};
const struct number_format double_format = {"double", 64, 52, 0};

int number_max_exponent(const struct number_format *format) {
    return (int)low_ones(format->bits - format->fraction_bits - 2);
}

int number_bias(const struct number_format *format) {
    return number_max_exponent(format) + format->extra_bias;
}

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double double_of(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double power_of_two(int exponent) {
    return double_of((uint64_t)(exponent + 1023) << 52);
}

// Rounds to the neighbouring double whose last bit is 1. Rounding that to a shorter format then
// gives the same result as rounding `value` directly.
static double rounded_to_odd(long double value) {
    const double near = (double)value;
    if (near == value || bits_of(near) & 1)
        return near;
    return nextafter(near, value > near ? INFINITY : -INFINITY);
}

uint64_t number_encode(const struct number_format *format, long double exact) {
    if (format == &double_format)
        return bits_of((double)exact);
    const double value = rounded_to_odd(exact);
    const uint64_t sign = bits_of(value) >> 63 << (format->bits - 1);
    const int bias = number_bias(format), exponent = (int)(bits_of(value) >> 52 & 0x7ff) - 1023;
    if (exponent > number_max_exponent(format))
        return sign | (low_ones(format->bits - 1) ^ low_ones(format->fraction_bits));
    const int biased = exponent + bias > 1 ? exponent + bias : 1;
    const long long steps =
        llrint(value * power_of_two((int)format->fraction_bits + bias - biased));
    // The leading one, and any carry from rounding, add to the exponent.
    return sign | (((uint64_t)(biased - 1) << format->fraction_bits) + (uint64_t)llabs(steps));
}

double number_decode(const struct number_format *format, uint64_t bits) {
    if (format == &double_format)
        return double_of(bits);
    const uint64_t magnitude = bits & low_ones(format->bits - 1);
    const int field = (int)(magnitude >> format->fraction_bits), biased = field > 1 ? field : 1;
    const uint64_t steps = magnitude - ((uint64_t)(biased - 1) << format->fraction_bits);
    const int exponent = biased - number_bias(format);
    const double value = exponent > number_max_exponent(format)
                             ? INFINITY
                             : (double)steps * power_of_two(exponent - (int)format->fraction_bits);
    return bits >> (format->bits - 1) & 1 ? -value : value;
}

uint64_t number_add(const struct number_format *format, uint64_t a, uint64_t b) {
    if (format->fraction_bits == 0)
        return (a + b) & low_ones(format->bits);
    if (a == 0 || b == 0)
        return a | b;
    return number_encode(format, number_decode(format, a) + number_decode(format, b));
}

static uint32_t float_fma(uint32_t a, uint32_t b, uint32_t c) {
    float in[3];
    memcpy(in, (uint32_t[]){a, b, c}, sizeof in);
    const float out = fmaf(in[0], in[1], in[2]);
    memcpy(&a, &out, sizeof a);
    return a;
}

uint64_t number_fma(const struct number_format *format, uint64_t a, uint64_t b, uint64_t c) {
    if (format == &float_format)
        return float_fma((uint32_t)a, (uint32_t)b, (uint32_t)c);
    // For shorter formats, a double holds exactly every sum so near a tie that rounding twice would
    // matter.
    return number_encode(
        format, fma(number_decode(format, a), number_decode(format, b), number_decode(format, c)));
}

uint64_t number_fma_rounded(const struct number_format *format, enum rounding rounding, uint64_t a,
                            uint64_t b, uint64_t c) {
    static const int host_modes[ROUNDINGS] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(host_modes[rounding]);
    volatile uint64_t bits = c; // keeps the compiler from moving the work past a change of mode
    bits = number_fma(format, a, b, bits);
    fesetround(FE_TONEAREST);
    return bits;
}

bool number_fma_is_nan(const struct number_format *format, uint64_t a, uint64_t b, uint64_t c) {
    const uint64_t magnitude = low_ones(format->bits - 1);
    const uint64_t infinity = magnitude ^ low_ones(format->fraction_bits);
    const uint64_t x = a & magnitude, y = b & magnitude, z = c & magnitude;
    const bool subtracts = (a ^ b ^ c) >> (format->bits - 1) & 1;
    if (x > infinity || y > infinity || z > infinity)
        return true;
    return (x == infinity || y == infinity) && (x == 0 || y == 0 || (z == infinity && subtracts));
}
