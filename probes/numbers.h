// The number formats that kernels compute in, as bits, so that the host can be exact in all.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct number_format {
    const char *name;
    uint32_t bits;
    uint32_t fraction_bits; // 0 for an integer
};

extern const struct number_format int8_format, uint8_format, int32_format, half_format,
    bfloat16_format, float_format, double_format;

// For floating-point formats, and only for zero and normal numbers. Rounds to nearest even.
uint64_t number_encode(const struct number_format *format, double value);
double number_decode(const struct number_format *format, uint64_t bits);

// The exponent of the largest finite number; that of the smallest normal one is 1 less this.
int number_max_exponent(const struct number_format *format);

// Integers wrap. A floating-point sum is rounded once, if the exponents are within 20 of each
// other.
uint64_t number_add(const struct number_format *format, uint64_t a, uint64_t b);
