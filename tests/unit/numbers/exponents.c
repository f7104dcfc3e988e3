// Every lane produces every exponent by construction, and the host rounds as IEEE 754 says.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fenv.h>
#include <math.h>
#include <string.h>

#define GPUVET_PLATFORM sim
#include "kernels/arithmetic_volume.h"
#include "probes/numbers.h"

static const struct number_format *const formats[] = {&float_format, &double_format, &half_format};

static void every_lane_produces_every_exponent(void **state) {
    (void)state;
    for (enum volume_type type = VOLUME_FLOAT; type < VOLUME_INTEGER; type++) {
        const struct number_format *format = formats[type];
        const int most = number_max_exponent(format);
        assert_int_equal(volume_exponent_count(volume_layout_of(type)), 2 * most);
        for (int exponent = 1 - most; exponent <= most; exponent++)
            for (uint32_t lane = 0; lane < 258; lane++) {
                const uint32_t biased = (uint32_t)(exponent + most);
                const uint64_t random =
                    lane < 256 ? draw(lane, biased, lane) : 256 - (uint64_t)lane;
                uint64_t in[3];
                volume_operands_for_exponent(volume_layout_of(type), random, biased, in);
                const uint64_t result = number_fma(format, in[0], in[1], in[2]);
                assert_int_equal(ilogb(number_decode(format, result)), exponent);
            }
    }
}

// An infinity could make a NaN, whose bits the host cannot know.
static void operands_at_full_rate_are_finite_and_of_every_kind(void **state) {
    (void)state;
    for (enum volume_type type = VOLUME_FLOAT; type < VOLUME_INTEGER; type++) {
        const struct number_format *format = formats[type];
        uint32_t sparse = 0, dense = 0, tiny = 0, huge = 0;
        for (uint32_t number = 0; number < 20000; number++) {
            const struct volume_run run = volume_choose(volume_layout_of(type), 1, number, 0);
            const uint64_t bits = volume_operand(&run, number % ROLES, number % VOLUME_ROWS);
            const double value = fabs(number_decode(format, bits));
            const int ones = __builtin_popcountll(bits & low_ones(format->fraction_bits));
            assert_true(isfinite(value));
            sparse += ones <= (int)format->fraction_bits / 8;
            dense += ones >= (int)(format->fraction_bits - format->fraction_bits / 8);
            tiny += value < ldexp(1, 8 - number_max_exponent(format));
            huge += value > ldexp(1, number_max_exponent(format) - 8);
        }
        assert_true(sparse > 2000 && dense > 2000 && tiny > 0 && huge > 0);
    }
}

// One that is not would be hoisted out of the kernel's loop, and its results counted but not made.
static void every_first_operand_is_new_in_each_step(void **state) {
    (void)state;
    struct volume_run run = volume_choose(volume_layout_of(VOLUME_INTEGER), 1, 0, 0), next = run;
    run.keep = next.keep = UINT64_MAX;
    volume_advance(&next);
    for (uint32_t i = 0; i < VOLUME_ROWS; i++)
        assert_int_not_equal(volume_operand(&run, ROLE_FIRST, i),
                             volume_operand(&next, ROLE_FIRST, i));
}

static void encoding_rounds_as_the_hosts_own_conversion_does(void **state) {
    (void)state;
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    for (uint32_t i = 0; i < 200000; i++) {
        // From below the subnormals up; every other one is a tie, or next to one.
        const uint64_t random = draw(5, 0, i), tie = random >> 39 << 39;
        const int64_t whole = (int64_t)(i % 2 ? random : tie + random % 3 - 1);
        volatile long double exact = ldexpl((long double)whole, (int)(i % 280) - 220);
        fesetround(modes[i / 2 % 4]);
        volatile float narrowed = (float)exact;
        const uint64_t encoded = number_encode(&float_format, exact);
        fesetround(FE_TONEAREST);
        uint32_t bits = 0;
        memcpy(&bits, &(float){narrowed}, sizeof bits);
        assert_int_equal(encoded, bits);
        assert_true(number_decode(&float_format, bits) == narrowed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_lane_produces_every_exponent),
        cmocka_unit_test(operands_at_full_rate_are_finite_and_of_every_kind),
        cmocka_unit_test(every_first_operand_is_new_in_each_step),
        cmocka_unit_test(encoding_rounds_as_the_hosts_own_conversion_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
