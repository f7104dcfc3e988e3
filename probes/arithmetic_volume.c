// Checks that multiply-adds at full rate give the same results on every unit, and that each lane is
// right at every exponent and on directed operands.

#include "kernels/arithmetic_volume.h"
#include "probes/directed.h"
#include "probes/numbers.h"
#include "probes/probe.h"

DECLARE_KERNEL(every_exponent);
DECLARE_KERNEL(arithmetic_volume);

enum { SPOT_CHECKED_STEPS = 1, FULL_TESTS = 2, NOMINAL_RESULTS = 256 };

static const struct multiply_add_type {
    const char *name, *rate;
    const struct number_format *format;
    uint32_t numbers;                 // in a word
    uint32_t quick_steps, full_steps; // of NOMINAL_RESULTS each
} types[VOLUME_TYPES] = {
    [VOLUME_FLOAT] = {"fma, float", "fp32", &float_format, 1, 4700, 16000},
    [VOLUME_DOUBLE] = {"fma, double", "fp64", &double_format, 1, 1180, 6000},
    [VOLUME_HALVES] = {"fma, two halves", "fp16", &half_format, 2, 300, 16000},
    [VOLUME_INTEGER] = {"multiply and add, uint32", "int32", &int32_format, 1, 300, 12000},
};

static uint64_t multiply_add(enum volume_type type, uint64_t a, uint64_t b, uint64_t c) {
    const struct number_format *format = types[type].format;
    if (type == VOLUME_INTEGER)
        return (uint32_t)(a * b + c);
    uint64_t result = 0;
    for (uint32_t shift = 0; shift < types[type].numbers * format->bits; shift += format->bits)
        result |= number_fma(format, a >> shift, b >> shift, c >> shift) << shift;
    return result;
}

static void exponents_reference(struct expectation *expected) {
    for (enum volume_type type = VOLUME_FLOAT; type < VOLUME_INTEGER; type++) {
        const struct volume_layout layout = volume_layout_of(type);
        for (uint32_t biased = 1; biased <= volume_exponent_count(layout); biased++) {
            EXPECT_CASE(expected, "%s, exponent %d", types[type].name,
                        (int)biased - number_bias(types[type].format));
            for (uint32_t thread = 0; thread < expected->threads; thread++) {
                uint64_t operands[3];
                volume_operands_for_exponent(layout, draw(expected->seed, biased, thread), biased,
                                             operands);
                expect(expected, thread, multiply_add(type, operands[0], operands[1], operands[2]));
            }
        }
    }
}

static void bundle_result(struct bundle *bundle, enum volume_type type, uint64_t result) {
    bundle_add(bundle, (uint32_t)result);
    if (type == VOLUME_DOUBLE)
        bundle_add(bundle, (uint32_t)(result >> 32));
}

static uint64_t bundle_of_step(enum volume_type type, uint64_t seed, uint32_t step, uint32_t lane) {
    struct volume_run run = volume_choose(volume_layout_of(type), seed, 0, lane), advanced = run;
    for (uint32_t i = 0; i <= step; i++)
        volume_advance(&advanced);
    uint64_t operands[ROLES][VOLUME_ROWS];
    for (enum volume_role role = 0; role < ROLES; role++)
        for (uint32_t i = 0; i < VOLUME_ROWS; i++)
            operands[role][i] = volume_operand(role == ROLE_FIRST ? &advanced : &run, role, i);

    struct bundle bundle = {0};
    for (uint32_t row = 0; row < VOLUME_RESULTS(type) / VOLUME_COLUMNS; row++) {
        const uint64_t a = operands[ROLE_FIRST][row],
                       b = operands[ROLE_SECOND][row % VOLUME_COLUMNS];
        for (uint32_t i = 0; i < VOLUME_COLUMNS - 2; i++)
            bundle_result(&bundle, type,
                          multiply_add(type, a,
                                       operands[ROLE_SECOND][(row + 1 + i) % VOLUME_COLUMNS],
                                       operands[ROLE_ADDEND][i % VOLUME_ADDENDS]));
        const uint64_t product = multiply_add(type, a, b, 0);
        bundle_result(&bundle, type, product);
        bundle_result(&bundle, type,
                      multiply_add(type, a, b, product ^ volume_signs(volume_layout_of(type))));
    }
    return bundle.sum;
}

static void volume_reference(struct expectation *expected) {
    const enum volume_type type = expected->variant;
    EXPECT_CASE(expected, "%s, bundles of %u results", types[type].name, VOLUME_RESULTS(type));
    expected->results_each = VOLUME_RESULTS(type) * types[type].numbers;
    uint32_t number = 0;
    for (; number < SPOT_CHECKED_STEPS && number < expected->steps; number++) {
        expect_units_agree(expected, 1);
        for (uint32_t lane = 0; lane < expected->warp_size; lane++)
            expect_spot_check(expected, lane, bundle_of_step(type, expected->seed, number, lane),
                              0);
    }
    expect_units_agree(expected, expected->steps - number);
}

static void plan_arithmetic_volume(struct plan *plan) {
    const uint32_t one_each = 4 * plan->traits->warp_size; // a warp for each sub-core
    const dim3 block = along_x(one_each < SATURATING_THREADS ? one_each : SATURATING_THREADS);
    plan_add(plan, (struct kernel_test){.kernel = every_exponent_kernel,
                                        .reference = exponents_reference,
                                        .block = block});
    plan_directed_multiply_adds(plan);
    for (enum volume_type type = 0; type < VOLUME_TYPES; type++) {
        struct kernel_test test = saturating_test(plan, arithmetic_volume_kernel, volume_reference);
        const uint32_t steps =
            plan_is_full(plan) ? types[type].full_steps : types[type].quick_steps;
        const uint32_t slowness =
            type == VOLUME_DOUBLE ? plan->traits->platform.double_slowness : 1;
        test.variant = type;
        test.steps = plan_steps(plan, steps * NOMINAL_RESULTS / VOLUME_RESULTS(type) / slowness);
        test.rate = types[type].rate;
        test.operations = 2.0 * test.steps * (VOLUME_RESULTS(type) * types[type].numbers);
        plan_add_times(plan, test, FULL_TESTS);
    }
}

const struct probe arithmetic_volume_probe = {.plan = plan_arithmetic_volume, .is_new = true};
