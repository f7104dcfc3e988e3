// Checks that every bit of the registers available to threads can hold a 0 and a 1, and that no two
// registers alias.

#include "probes/probe.h"

DECLARE_KERNEL(registers);

enum { QUICK_PASSES = 8, FULL_TESTS = 16 };

static void expect_pass(struct expectation *expected, uint32_t pass,
                        uint32_t (*held)[HELD_REGISTERS]) {
    for (uint32_t first = 0; first < HELD_REGISTERS; first += BUNDLE_GROUP) {
        EXPECT_CASE(expected, "%s %u, bundle of registers %u to %u",
                    pass % 2 ? "inverse of pattern" : "pattern", pass / 2, first,
                    first + BUNDLE_GROUP - 1);
        for (uint32_t thread = 0; thread < expected->threads; thread++) {
            struct bundle bundle = {0};
            for (uint32_t i = first; i < first + BUNDLE_GROUP; i++)
                bundle_add(&bundle, held[thread][i]);
            expect(expected, thread, bundle.sum);
        }
    }
}

static void reference(struct expectation *expected) {
    uint32_t(*held)[HELD_REGISTERS] = must_allocate(expected->threads, sizeof *held);
    for (uint32_t thread = 0; thread < expected->threads; thread++) {
        const uint64_t start = draw(expected->seed, 0, thread);
        for (uint32_t i = 0; i < HELD_REGISTERS; i++)
            held[thread][i] = (uint32_t)(start * draw(0, 0, i) + (start >> 32));
    }
    expected->results_each = BUNDLE_GROUP;
    for (uint32_t pass = 0; pass < expected->steps; pass++) {
        expect_pass(expected, pass, held);
        const uint64_t change = draw(expected->seed, 1, pass) | 1;
        for (uint32_t thread = 0; thread < expected->threads; thread++)
            for (uint32_t *value = held[thread]; value < held[thread] + HELD_REGISTERS; value++)
                *value = pass % 2 ? (uint32_t)(*value * change + (change >> 32)) : ~*value;
    }
    free(held);
}

static void plan_registers(struct plan *plan) {
    struct kernel_test test = saturating_test(plan, registers_kernel, reference);
    test.method = CHECK_ON_HOST;
    test.steps = QUICK_PASSES;
    plan_add_times(plan, test, FULL_TESTS);
}

const struct probe registers_probe = {.plan = plan_registers, .is_new = true};
