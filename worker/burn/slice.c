#include "worker/burn/slice.h"

#include <string.h>

#include "probes/harness/expect.h"

// Launches in a heat slice: enough to make the host's overhead negligible.
enum { HEAT_LAUNCHES = 32, EMULATED_HEAT_LAUNCHES = 2 };

probe_set slice_probes(enum burn_phase phase, probe_set live) {
    const probe_set matrix = live & PROBE_BIT(PROBE_matrix_volume);
    const probe_set arithmetic = live & PROBE_BIT(PROBE_arithmetic_volume);
    switch (phase) {
    case BURN_ROUND:
        return live;
    case BURN_MEMORY:
        return live & PROBE_BIT(PROBE_memory);
    case BURN_ARITHMETIC:
        return arithmetic;
    case BURN_MATRIX:
        return matrix;
    default:
        return matrix ?: arithmetic;
    }
}

// The first test with this rate or, if `rate` is empty, with any rate. NULL if there is none.
static const struct planned_test *find_rate(const struct plan *plan, const char *rate) {
    for (const struct planned_test *p = plan->tests; p < plan->tests + plan->count; p++)
        if (p->test.rate && (!*rate || strcmp(p->test.rate, rate) == 0))
            return p;
    return NULL;
}

// Replaces the plan with repeats of the tests that draw the most power, or of those whose rate
// `sustain` names. Each keeps its seed.
static void keep_hottest(struct plan *plan, const char *sustain) {
    const struct planned_test *first =
        *sustain ? find_rate(plan, sustain) : find_rate(plan, "matrix_bfloat16") ?: find_rate(plan, "");
    if (!first) {
        plan->unsupported = plan->unsupported ?: "it has no such work on this GPU";
        return;
    }
    size_t alike = 1;
    while (first + alike < plan->tests + plan->count &&
           first[alike].test.variant == first->test.variant)
        alike++;
    const size_t count = plan->traits->platform.emulated ? EMULATED_HEAT_LAUNCHES : HEAT_LAUNCHES;
    struct planned_test *tests = must_allocate(count, sizeof *tests);
    for (size_t i = 0; i < count; i++)
        tests[i] = first[i % alike];
    plan_clear(plan);
    plan->tests = tests;
    plan->count = count;
}

// Frees some shared memory: a block that takes all of it keeps the runtime's copy kernels off the
// unit.
static void leave_room_for_copies(struct plan *plan) {
    for (struct planned_test *p = plan->tests; p < plan->tests + plan->count; p++)
        p->test.shared_bytes -= p->test.shared_bytes / 16;
}

void *slice_prepare(void *argument) {
    struct burn_slice *slice = argument;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        if (!(slice->request.probes & PROBE_BIT(id)))
            continue;
        round_plan(&slice->request, slice->device, id, &slice->plans[id]);
        if (slice->phase >= BURN_HEAT)
            keep_hottest(&slice->plans[id], slice->request.sustain);
        if (slice->phase == BURN_HEAT_AND_MEMORY)
            leave_room_for_copies(&slice->plans[id]);
        expect_plan(&slice->plans[id]);
    }
    return NULL;
}

void slice_clear(struct burn_slice *slice) {
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        plan_clear(&slice->plans[id]);
}
