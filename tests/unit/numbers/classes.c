// Checks that directed operands reach each of their classes. The host's own arithmetic says which
// class a case is in, so nothing here depends on how they are made.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fenv.h>
#include <math.h>

#include "common/macros.h"
#include "probes/classes/classes.h"

enum { CASES = 24576, PLACES = 256, ORIGIN = 128 };

static const struct number_format *const formats[] = {&float_format, &double_format, &half_format};

static void assert_reaches(const char *what, const bool reached[PLACES], int first, int last) {
    for (int place = first; place <= last; place++)
        if (!reached[ORIGIN + place])
            fail_msg("no case has %s %d", what, place);
}

static void reach(bool reached[PLACES], int place) {
    if (abs(place) < ORIGIN)
        reached[ORIGIN + place] = true;
}

static uint64_t magnitude(const struct number_format *format, uint64_t bits) {
    return bits & (sign_bit(format) - 1);
}

static bool is_ordinary(long double value) {
    return isfinite(value) && value != 0;
}

static void each_subnormal_length_alignment_and_cancellation_is_reached(void **state) {
    (void)state;
    for (size_t f = 0; f < ARRAY_SIZE(formats); f++) {
        const struct number_format *format = formats[f];
        const int precision = precision_of(format);
        bool lengths[4][PLACES] = {0}, alignments[2][PLACES] = {0}, depths[PLACES] = {0};
        struct choices choices = {f};
        for (int i = 0; i < CASES; i++) {
            uint64_t bits[4];
            classes_multiply_add(format, &choices, bits);
            bits[3] = number_fma(format, bits[0], bits[1], bits[2]);
            for (int role = 0; role < 4; role++)
                reach(lengths[role], bit_length(magnitude(format, bits[role])));
            const long double product =
                (long double)number_decode(format, bits[0]) * number_decode(format, bits[1]);
            const double addend = number_decode(format, bits[2]);
            if (!is_ordinary(product) || !is_ordinary(addend))
                continue;
            reach(alignments[product * addend < 0], ilogb(addend) - ilogbl(product));
            if (is_ordinary(number_decode(format, bits[3])))
                reach(depths, ilogbl(product) - ilogb(number_decode(format, bits[3])));
        }
        for (int role = 0; role < 4; role++)
            assert_reaches("a subnormal of length", lengths[role], 0, precision - 1);
        for (int subtracts = 0; subtracts < 2; subtracts++)
            assert_reaches("the alignment", alignments[subtracts], -2 * precision, precision + 3);
        assert_reaches("cancellation to depth", depths, 0, 2 * precision - 3);
    }
}

// A long double holds each of these sums of floats exactly.
static void ties_and_each_lone_sticky_bit_are_reached(void **state) {
    (void)state;
    bool sticky[PLACES] = {0};
    int ties[2] = {0};
    struct choices choices = {1};
    for (int i = 0; i < CASES; i++) {
        uint64_t in[3];
        classes_multiply_add(&float_format, &choices, in);
        feclearexcept(FE_INEXACT);
        volatile long double sum = number_decode(&float_format, in[0]);
        sum = sum * number_decode(&float_format, in[1]) + number_decode(&float_format, in[2]);
        if (fetestexcept(FE_INEXACT) || !isnormal((float)sum))
            continue;
        const uint64_t bits = (uint64_t)ldexpl(fabsl(sum), 63 - ilogbl(sum));
        ties[bits >> 40 & 1] += bits << 24 == (uint64_t)1 << 63;
        if (__builtin_popcountll(bits << 25) == 1)
            reach(sticky, __builtin_clzll(bits << 25));
    }
    assert_true(ties[0] > CASES / 200 && ties[1] > CASES / 200);
    assert_reaches("a lone sticky bit at", sticky, 0, 38);
}

static void nans_are_told_as_the_host_computes_them_and_are_few(void **state) {
    (void)state;
    int nans = 0, invalid = 0, overflows = 0;
    struct choices choices = {2};
    for (int i = 0; i < CASES; i++) {
        uint64_t in[3];
        classes_multiply_add(&double_format, &choices, in);
        double x[3];
        for (int role = 0; role < 3; role++)
            x[role] = number_decode(&double_format, in[role]);
        const double result = fma(x[0], x[1], x[2]);
        assert_int_equal(number_fma_is_nan(&double_format, in[0], in[1], in[2]), !!isnan(result));
        nans += !!isnan(result);
        invalid += isnan(result) && !isnan(x[0]) && !isnan(x[1]) && !isnan(x[2]);
        overflows += isinf(result) && isfinite(x[0]) && isfinite(x[1]) && isfinite(x[2]);
    }
    assert_true(invalid > 20 && overflows > 200 && nans < CASES / 16);
}

static void each_rounding_mode_gives_its_neighbour(void **state) {
    (void)state;
    // -(1 + 2^-23)(1 + 2^-22) lies just beyond -(1 + 3·2^-23).
    const uint64_t wanted[ROUNDINGS] = {0xbf800003, 0xbf800003, 0xbf800004, 0xbf800003};
    for (enum rounding mode = 0; mode < ROUNDINGS; mode++) {
        assert_int_equal(number_fma_rounded(&float_format, mode, 0xbf800001, 0x3f800002, 0),
                         wanted[mode]);
        assert_int_equal(number_fma_rounded(&double_format, mode, 3, 0x3fd0000000000000, 0),
                         mode == ROUND_NEAREST || mode == ROUND_UP);
    }
}

static void conversions_have_ties_at_each_place_where_a_result_can_end(void **state) {
    (void)state;
    bool to_half[PLACES] = {0}, to_whole[PLACES] = {0}, from_whole[PLACES] = {0};
    struct choices choices = {3};
    for (int i = 0; i < 4096; i++) {
        double x = fabs(number_decode(&float_format,
                                      classes_conversion(&float_format, &half_format, &choices)));
        if (is_ordinary(x) && fmod(ldexp(x, ilogb(x) < -14 ? 24 : 10 - ilogb(x)), 1) == 0.5)
            reach(to_half, ilogb(x));
        x = number_decode(&float_format,
                          classes_conversion(&float_format, &int32_format, &choices));
        if (fmod(fabs(x), 1) == 0.5)
            reach(to_whole, ilogb(x));
        const uint64_t whole = classes_conversion(&int64_format, &float_format, &choices);
        if (whole && bit_length(whole) - __builtin_ctzll(whole) == 25)
            reach(from_whole, bit_length(whole));
    }
    assert_reaches("a tie of halves at exponent", to_half, -25, 15);
    assert_reaches("a tie of whole numbers at exponent", to_whole, -1, 22);
    assert_reaches("a whole number that is a tie, of length", from_whole, 25, 63);
}

static void sums_of_products_have_each_alignment_and_cancel_deeply(void **state) {
    (void)state;
    enum { WORDS = 64 };
    bool alignments[PLACES] = {0}, depths[PLACES] = {0}, lengths[PLACES] = {0};
    for (uint64_t seed = 0; seed < 60; seed++) {
        const enum sum_class kind = seed % 3;
        uint64_t first[WORDS], second[WORDS];
        classes_sum_of_products(&half_format, &float_format, kind, &(struct choices){seed}, first,
                                second, WORDS);
        for (int pair = 0; pair < WORDS * WORDS; pair++) {
            const uint64_t a = first[pair / WORDS], b = second[pair % WORDS];
            const double one = number_decode(&half_format, a) * number_decode(&half_format, b);
            const double other =
                number_decode(&half_format, a >> 16) * number_decode(&half_format, b >> 16);
            if (kind == SUM_EXTREMES) {
                reach(lengths, bit_length(magnitude(&half_format, a)));
                reach(lengths, bit_length(magnitude(&half_format, b)));
            } else if (is_ordinary(one) && is_ordinary(other) && one != -other) {
                reach(kind == SUM_ALIGNMENT ? alignments : depths,
                      ilogb(one) - ilogb(kind == SUM_ALIGNMENT ? other : one + other));
            }
        }
    }
    assert_reaches("the alignment", alignments, -25, 25);
    assert_reaches("cancellation to depth", depths, 2, 14);
    assert_reaches("a subnormal of length", lengths, 0, 10);
}

static void integer_sums_carry_through_each_length(void **state) {
    (void)state;
    bool carries[PLACES] = {0};
    struct choices choices = {4};
    for (int i = 0; i < 2048; i++) {
        uint64_t in[3];
        classes_integer_multiply_add(&choices, in);
        assert_true(in[0] <= UINT32_MAX && in[1] <= UINT32_MAX);
        uint64_t carried = (in[0] * in[1] + in[2]) ^ in[0] * in[1] ^ in[2];
        int longest = 0;
        for (; carried; longest++)
            carried &= carried >> 1;
        reach(carries, longest);
    }
    assert_reaches("a carry of length", carries, 0, 63);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_subnormal_length_alignment_and_cancellation_is_reached),
        cmocka_unit_test(ties_and_each_lone_sticky_bit_are_reached),
        cmocka_unit_test(nans_are_told_as_the_host_computes_them_and_are_few),
        cmocka_unit_test(each_rounding_mode_gives_its_neighbour),
        cmocka_unit_test(conversions_have_ties_at_each_place_where_a_result_can_end),
        cmocka_unit_test(sums_of_products_have_each_alignment_and_cancel_deeply),
        cmocka_unit_test(integer_sums_carry_through_each_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
