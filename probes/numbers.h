// The number formats that kernels compute in, as bits, so that the host can be exact in all.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "platforms/rounding.h"

struct number_format {
    const char *name;
    uint32_t bits;
    uint32_t fraction_bits; // 0 for an integer
    int extra_bias;         // AMD's first FP8 formats have 1
};

extern const struct number_format int8_format, uint8_format, int16_format, int32_format,
    int64_format, e2m1_format, e2m3_format, e3m2_format, e4m3_format, e5m2_format, e4m3_fnuz_format,
    e5m2_fnuz_format, half_format, bfloat16_format, float_format, double_format;

static inline uint64_t low_ones(uint64_t count) {
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

// How many numbers a matrix's 64-bit word holds. Those of six bits fill only its low 48 bits.
static inline uint32_t elements_in_word(const struct number_format *format) {
    return format->bits == 6 ? 8 : 64 / format->bits;
}

// For floating-point formats, and any value but a NaN. Encoding rounds as fesetround() says, and
// gives an infinity for what is too large. The FP8 formats' own top exponent is not known here.
uint64_t number_encode(const struct number_format *format, long double exact);
double number_decode(const struct number_format *format, uint64_t bits);

int number_bias(const struct number_format *format);

// The exponent of the largest finite number. That of the smallest normal number is 1 minus this.
int number_max_exponent(const struct number_format *format);

// Integers wrap. A floating-point sum is rounded once, if the exponents differ by 20 at most.
uint64_t number_add(const struct number_format *format, uint64_t a, uint64_t b);

// a·b + c of a floating-point format, rounded once. Bits above the format's are ignored.
uint64_t number_fma(const struct number_format *format, uint64_t a, uint64_t b, uint64_t c);

// The same in any rounding mode, for floats and doubles.
uint64_t number_fma_rounded(const struct number_format *format, enum rounding rounding, uint64_t a,
                            uint64_t b, uint64_t c);

// Whether a·b + c is a NaN, whose sign and payload are up to the chip.
bool number_fma_is_nan(const struct number_format *format, uint64_t a, uint64_t b, uint64_t c);
