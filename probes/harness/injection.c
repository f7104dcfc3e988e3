#include "probes/harness/injection.h"

#include "probes/harness/expect.h"
#include "probes/harness/vote.h"

enum choice { CHOICE_TEST, CHOICE_THREAD, CHOICE_REPORT, CHOICE_BIT, CHOICE_PLACE };

static uint32_t choose_below(uint64_t seed, enum choice choice, size_t among) {
    return (uint32_t)(draw(seed, 0, choice) % among);
}

// Picks a random test among those that run on every unit, since the fault is injected on one
// particular unit.
static struct planned_test *choose_test(struct plan *plan, uint64_t seed) {
    struct planned_test *chosen = NULL;
    size_t fit = 0;
    for (struct planned_test *p = plan->tests; p < plan->tests + plan->count; p++)
        if (p->test.reference && p->test.reach != REACH_ANY_UNIT) {
            fit++;
            chosen = choose_below(seed + fit, CHOICE_TEST, fit) == 0 ? p : chosen;
        }
    return chosen;
}

static void choose_result(struct planned_test *planned, const struct device_traits *traits,
                          uint64_t seed) {
    const uint32_t threads = volume(planned->test.block);
    struct expected_trace trace = {.thread = choose_below(seed, CHOICE_THREAD, threads),
                                   .wanted = UINT32_MAX};
    do { // some threads of a partial tile report nothing
        trace.thread = (trace.thread + 1) % threads;
        expect_trace(planned, traits, planned->test.grid, 0, &trace);
    } while (trace.length == 0);
    free(trace.values);
    planned->injection =
        (struct fault_injection){.flip = (uint64_t)1 << choose_below(seed, CHOICE_BIT, 64),
                                 .thread = trace.thread,
                                 .report = choose_below(seed, CHOICE_REPORT, trace.length)};
}

// Whether this test's evidence would be able to name the faulty unit.
static bool names_a_unit(const struct kernel_test *test, const struct unit_log *unit_log,
                         uint32_t units) {
    return !test->blames_no_unit && unit_log_has_valid_ids(unit_log, units) &&
           (test->method == CHECK_ON_HOST || unit_set_count(&unit_log->seen) >= LEAST_VOTERS);
}

void injection_add(struct plan *plan, const struct unit_log *unit_log,
                   struct probe_report *report) {
    const uint64_t seed = draw(plan->seed, 2, report->probe);
    struct planned_test *planned = choose_test(plan, seed);
    if (!planned)
        return;
    choose_result(planned, plan->traits, seed);

    struct fault_injection *injection = &planned->injection;
    if (names_a_unit(&planned->test, unit_log, plan->traits->units)) {
        const size_t seen = (size_t)unit_set_count(&unit_log->seen);
        report->planted_unit =
            unit_set_nth(&unit_log->seen, choose_below(seed, CHOICE_PLACE, seen));
        report->planted_lane = (int32_t)(injection->thread % plan->traits->warp_size);
        injection->place = unit_log->registers[report->planted_unit];
    } else {
        // A cooperative grid is cut down, but never below a block for each unit.
        const uint32_t blocks = volume(planned->test.grid), units = plan->traits->units;
        injection->by_block = true;
        injection->place =
            choose_below(seed, CHOICE_PLACE, planned->test.cooperative ? units : blocks);
    }
}

bool injection_explains(const struct fault_injection *injection, const struct mismatch *mismatch) {
    return injection->flip && mismatch->thread == injection->thread && !mismatch->other_threads &&
           mismatch->actual != POISON_WORD;
}
