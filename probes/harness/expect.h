// The interface of a reference: a host function that states, case by case and thread by thread,
// what one block must report. The same function yields the expected digests, the spot checks and,
// after a mismatch, one thread's values with their cases' names.
#pragma once

#include "probes/harness/plan.h"

enum { CASE_NAME_SIZE = 96 };

// One thread's reports, in order.
struct expected_trace {
    uint32_t thread;
    uint64_t *values; // under CHECK_ON_HOST
    uint32_t length;
    uint32_t wanted; // the index of the report whose case goes into `name`
    char name[CASE_NAME_SIZE];
    char current_name[CASE_NAME_SIZE];
    uint32_t current_start;
};

struct expectation {
    // What the reference reads.
    const struct device_traits *traits;
    uint64_t seed;
    uint32_t variant, steps;
    uint32_t warp_size;
    uint32_t threads;
    dim3 block;
    dim3 grid;            // unless SAME_IN_ANY_GRID
    uint32_t block_index; // if DIFFERENT_IN_EACH_BLOCK, and for naming a value

    // The reference may set this: how many results each following report stands for, if it is a
    // checksum of several.
    uint32_t results_each;

    struct planned_test *planned;
    int64_t cases, results;
    struct expected_trace *trace; // NULL unless one thread is being traced
};

// Starts a case, named by a printf format.
#define EXPECT_CASE(expected, ...)                                                                 \
    do {                                                                                           \
        (expected)->cases++;                                                                       \
        if ((expected)->trace)                                                                     \
            expect_name_case((expected)->trace, __VA_ARGS__);                                      \
    } while (0)

void expect_name_case(struct expected_trace *trace, const char *format, ...) PRINTF_LIKE(2, 3);
void expect_trace_value(struct expected_trace *trace, uint64_t value);

// Whether `thread` is being traced. The reference may then give each of its values a name.
static inline bool expect_is_tracing(const struct expectation *expected, uint32_t thread) {
    return expected->trace && expected->trace->thread == thread;
}

// Under CHECK_ON_HOST: the next report of `thread` must be `value`.
static inline void expect(struct expectation *expected, uint32_t thread, uint64_t value) {
    uint64_t *digest = &expected->planned->digests[thread];
    *digest = digest_fold(*digest, value);
    expected->results += expected->results_each;
    if (expect_is_tracing(expected, thread))
        expect_trace_value(expected->trace, value);
}

static inline void expect_everywhere(struct expectation *expected, uint64_t value) {
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, value);
}

// Under CHECK_BY_VOTE: each thread makes `count` reports, which must be the same on every unit.
void expect_units_agree(struct expectation *expected, uint32_t count);

// After expect_units_agree(): the last of those reports must be within `tolerance` of `value`, on
// `lane` of the first warp.
void expect_spot_check(struct expectation *expected, uint32_t lane, uint64_t value,
                       uint64_t tolerance);

// Room for the kernel's `inputs`, for a reference that is SAME_IN_ANY_GRID to fill. Call it once.
uint64_t *expect_inputs(struct expectation *expected, size_t words);

// Runs the reference for one block, into `planned`.
void expect_digests(struct planned_test *planned, const struct device_traits *traits, dim3 grid,
                    uint32_t block_index);

// Like expect_digests(), and also fills in `trace` for its `thread`. Free its `values`.
void expect_trace(struct planned_test *planned, const struct device_traits *traits, dim3 grid,
                  uint32_t block_index, struct expected_trace *trace);

// Runs the references that need no grid, and in a quick round those of each block too. It uses no
// GPU, and may run on any thread.
void expect_plan(struct plan *plan);
