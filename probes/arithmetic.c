// Checks that integer and floating-point arithmetic is bit-exact at every step of long chains.
// Every unit does the same work, so its timing also shows a slow unit.

#include <math.h>
#include <string.h>

#include "probes/numbers.h"
#include "probes/probe.h"

DECLARE_KERNEL(arithmetic);

enum { STEPS = 256, FULL_TESTS = 16 };

static void expect_each(struct expectation *expected, const char *operation, const char *type,
                        uint32_t step, const uint64_t *results) {
    EXPECT_CASE(expected, "%s, %s, step %u", operation, type, step);
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, results[thread]);
}

static void expect_integers(struct expectation *expected, uint32_t stream, uint32_t bits) {
    static const char *const operations[] = {"multiply", "add", "shift", "subtract"};
    const uint64_t mask = UINT64_MAX >> (64 - bits);
    uint64_t xs[MAX_BLOCK_THREADS], results[4][MAX_BLOCK_THREADS], *ys = results[3];
    for (uint32_t t = 0; t < expected->threads; t++) {
        xs[t] = draw(expected->seed, stream, t) & mask;
        ys[t] = draw(expected->seed, stream + 1, t) & mask;
    }
    for (uint32_t step = 0; step < expected->variant; step++) {
        for (uint32_t t = 0; t < expected->threads; t++) {
            const uint64_t product = results[0][t] = xs[t] * (ys[t] | 1) & mask;
            const uint64_t sum = results[1][t] = (product + ys[t] + step) & mask;
            const uint64_t shifted = results[2][t] =
                (sum >> (product & (bits - 1)) ^ product << (ys[t] & (bits - 1))) & mask;
            ys[t] = (sum - shifted) & mask;
            xs[t] = product ^ ((product ^ shifted) & ys[t]);
        }
        for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
            expect_each(expected, operations[i], bits == 32 ? "uint32" : "uint64", step,
                        results[i]);
    }
}

// These two replace the bits of a, b and c with those of a·b, of a·b + c rounded twice, and of
// fma(a, b, c).
static void compute_floats(uint64_t values[3]) {
    const uint32_t bits[] = {(uint32_t)values[0], (uint32_t)values[1], (uint32_t)values[2]};
    float in[3];
    memcpy(in, bits, sizeof in);
    const float out[] = {in[0] * in[1], in[0] * in[1] + in[2], fmaf(in[0], in[1], in[2])};
    for (size_t i = 0; i < ARRAY_SIZE(out); i++) {
        values[i] = 0;
        memcpy(&values[i], &out[i], sizeof out[i]);
    }
}

static void compute_doubles(uint64_t values[3]) {
    double in[3];
    memcpy(in, values, sizeof in);
    const double out[] = {in[0] * in[1], in[0] * in[1] + in[2], fma(in[0], in[1], in[2])};
    memcpy(values, out, sizeof out);
}

static void choose_operands(const struct number_format *format, uint64_t fresh,
                            uint64_t values[3]) {
    const int bias = number_max_exponent(format), span = (bias + 1) / 4;
    const int a = (int)(fresh >> 8 & (uint64_t)(2 * span - 1)) - span;
    const int b = (int)(fresh >> 20 & (uint64_t)(2 * span - 1)) - span;
    const int exponents[] = {a, b, a + b + (int)(fresh >> 36 & 15) - 8};
    const uint64_t bits[] = {fresh, fresh * 0x9e3779b97f4a7c15U, fresh >> 32 | fresh << 32};
    const uint64_t sign = (uint64_t)1 << (format->bits - 1);
    const uint64_t fraction = ((uint64_t)1 << format->fraction_bits) - 1;
    for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
        values[i] = (bits[i] & (sign | fraction)) | (uint64_t)(exponents[i] + bias)
                                                        << format->fraction_bits;
}

static void expect_reals(struct expectation *expected, uint32_t stream,
                         const struct number_format *format, void (*compute)(uint64_t values[3])) {
    static const char *const operations[] = {"multiply", "add", "fma"};
    uint64_t results[3][MAX_BLOCK_THREADS] = {0};
    for (uint32_t step = 0; step < expected->variant; step++) {
        for (uint32_t t = 0; t < expected->threads; t++) {
            const uint64_t seed = expected->seed + results[1][t] + results[2][t];
            uint64_t values[3];
            choose_operands(format, draw(seed, stream, step * MAX_BLOCK_THREADS + t), values);
            compute(values);
            for (size_t i = 0; i < ARRAY_SIZE(values); i++)
                results[i][t] = values[i];
        }
        for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
            expect_each(expected, operations[i], format->name, step, results[i]);
    }
}

static void reference(struct expectation *expected) {
    expect_integers(expected, 0, 32);
    expect_integers(expected, 2, 64);
    expect_reals(expected, 4, &float_format, compute_floats);
    expect_reals(expected, 5, &double_format, compute_doubles);
}

static void plan_arithmetic(struct plan *plan) {
    // Asking for all the shared memory keeps a second block off the unit, which would look slow.
    const struct kernel_test test = {.kernel = arithmetic_kernel,
                                     .reference = reference,
                                     .block = along_x(4 * plan->traits->warp_size),
                                     .variant = STEPS,
                                     .shared_bytes = plan->traits->platform.shared_limit,
                                     .timed = true};
    for (int i = 0; i < (plan->level == LEVEL_FULL ? FULL_TESTS : 1); i++)
        plan_add(plan, test);
}

const struct probe arithmetic_probe = {.plan = plan_arithmetic};
