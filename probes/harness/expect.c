#include "probes/harness/expect.h"

#include <fenv.h>
#include <string.h>

enum { GROWTH = 1024 };

void expect_name_case(struct expected_trace *trace, const char *format, ...) {
    TEXT_FORMAT_VARARGS(trace->current_name, sizeof trace->current_name, format);
    trace->current_start = trace->length;
}

// Counts `count` more reports. If the wanted one is among them, records its case's name.
static void advance_trace(struct expected_trace *trace, uint32_t count) {
    const bool among = trace->wanted - trace->length < count;
    if (among && trace->wanted == trace->current_start)
        TEXT_SET(trace->name, trace->current_name);
    else if (among)
        TEXT_FORMAT(trace->name, "%s, value %u", trace->current_name,
                    trace->wanted - trace->current_start + 1);
    trace->length += count;
}

void expect_trace_value(struct expected_trace *trace, uint64_t value) {
    if (trace->length % GROWTH == 0)
        trace->values = must_resize(trace->values, trace->length + GROWTH, sizeof value);
    trace->values[trace->length] = value;
    advance_trace(trace, 1);
}

void expect_units_agree(struct expectation *expected, uint32_t count) {
    expected->planned->reports += count;
    expected->results += (int64_t)count * expected->results_each * expected->threads;
    if (expected->trace)
        advance_trace(expected->trace, count);
}

void expect_spot_check(struct expectation *expected, uint32_t lane, uint64_t value,
                       uint64_t tolerance) {
    struct planned_test *planned = expected->planned;
    if (planned->spot_check_count % GROWTH == 0)
        planned->spot_checks = must_resize(planned->spot_checks, planned->spot_check_count + GROWTH,
                                           sizeof(struct spot_check));
    planned->spot_checks[planned->spot_check_count++] =
        (struct spot_check){value, tolerance, lane, planned->reports - 1};
    planned->traced_reports = planned->reports;
}

uint64_t *expect_inputs(struct expectation *expected, size_t words) {
    struct planned_test *planned = expected->planned;
    free(TAKE(planned->inputs));
    planned->inputs = must_allocate(words, sizeof *planned->inputs);
    planned->input_words = words;
    return planned->inputs;
}

static void reset_expectations(struct planned_test *planned, uint32_t threads) {
    planned->spot_check_count = planned->reports = 0;
    if (planned->test.method != CHECK_ON_HOST)
        return;
    if (!planned->digests)
        planned->digests = must_allocate(threads, sizeof *planned->digests);
    for (uint32_t thread = 0; thread < threads; thread++)
        planned->digests[thread] = digest_start(planned->seed);
}

// The caller may flush subnormals to zero, round another way or trap on exceptions, as a job can.
static void run_in_default_mode(const struct kernel_test *test, struct expectation *expected) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    test->reference(expected);
    fesetenv(&callers);
}

void expect_trace(struct planned_test *planned, const struct device_traits *traits, dim3 grid,
                  uint32_t block_index, struct expected_trace *trace) {
    const struct kernel_test *test = &planned->test;
    struct expectation expected = {
        .traits = traits,
        .seed = planned->seed,
        .variant = test->variant,
        .steps = test->steps,
        .warp_size = traits->warp_size,
        .threads = volume(test->block),
        .block = test->block,
        .grid = grid,
        .block_index = block_index,
        .results_each = 1,
        .planned = planned,
        .trace = trace,
    };
    reset_expectations(planned, expected.threads);
    if (trace)
        trace->length = 0;
    run_in_default_mode(test, &expected);
    planned->cases = expected.cases;
    planned->results = expected.results;
    planned->prepared = true;
}

static bool is_same_shape(dim3 one, dim3 other) {
    return one.x == other.x && one.y == other.y && one.z == other.z;
}

void expect_digests(struct planned_test *planned, const struct device_traits *traits, dim3 grid,
                    uint32_t block_index) {
    const size_t threads = volume(planned->test.block);
    if (planned->grid_digests && is_same_shape(grid, planned->test.grid))
        memcpy(planned->digests, planned->grid_digests + block_index * threads,
               threads * sizeof *planned->digests);
    else
        expect_trace(planned, traits, grid, block_index, NULL);
}

// Otherwise they would be made after the launch, while the GPU is idle and a job waits.
static void expect_each_block(struct planned_test *planned, const struct device_traits *traits) {
    const dim3 grid = planned->test.grid;
    const size_t threads = volume(planned->test.block);
    uint64_t *digests = must_allocate(volume(grid) * threads, sizeof *digests);
    for (uint32_t block = 0; block < volume(grid); block++) {
        expect_trace(planned, traits, grid, block, NULL);
        memcpy(digests + block * threads, planned->digests, threads * sizeof *digests);
    }
    planned->grid_digests = digests;
}

void expect_plan(struct plan *plan) {
    const double started = host_seconds();
    for (size_t i = 0; i < plan->count; i++) {
        struct planned_test *planned = &plan->tests[i];
        const struct kernel_test *test = &planned->test;
        if (!test->reference || planned->prepared)
            continue;
        if (test->scope == SAME_IN_ANY_GRID)
            expect_digests(planned, plan->traits, test->grid, 0);
        else if (test->scope == DIFFERENT_IN_EACH_BLOCK && test->method == CHECK_ON_HOST &&
                 !test->cooperative && plan->level == LEVEL_QUICK)
            expect_each_block(planned, plan->traits);
    }
    plan->seconds += host_seconds() - started;
}
