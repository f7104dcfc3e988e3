// A probe's plan is a list of kernel tests. Each is one kernel in one launch shape, with a
// reference function that says what each thread must report. Threads hash their results into
// digests, which are checked against the host's or by a vote among the units.
#pragma once

#include "probes/harness/device.h"
#include "probes/harness/units.h"

struct expectation;

// Made by KERNEL() in kernels/.
typedef const void *kernel_address(void);
// Also lists the kernel in a section, through which round_load_kernels() finds them all.
#define DECLARE_KERNEL(name)                                                                       \
    extern kernel_address name##_kernel;                                                           \
    static kernel_address *const name##_listed                                                     \
        __attribute__((used, section("declared_kernels"))) = name##_kernel

enum check_method {
    CHECK_ON_HOST, // the reference gives every result
    CHECK_BY_VOTE, // the units must agree, and the host spot-checks one warp
};

// What the reference depends on, and so how often it must be computed.
enum test_scope {
    SAME_IN_ANY_GRID,
    SAME_IN_EACH_BLOCK,
    DIFFERENT_IN_EACH_BLOCK,
};

enum test_reach {
    REACH_EVERY_UNIT,     // launched again, with more blocks, until each unit has run it
    REACH_WITH_THIS_GRID, // the same, but the grid may not grow
    REACH_ANY_UNIT,       // launched once, and not counted in coverage
};

struct kernel_test {
    kernel_address *kernel;
    kernel_address *setup_kernel; // a SILENT_KERNEL that runs first, with the same argument
    void (*reference)(struct expectation *expected); // NULL for a silent kernel
    dim3 block;
    dim3 grid; // all 0 for a block on each unit
    uint32_t variant, steps;
    uint32_t shared_bytes;
    size_t scratch_bytes, scratch_bytes_per_block; // added together
    bool poison_scratch;
    bool cooperative;    // `grid.x` is then cut down to what is surely resident at once
    bool timed;          // its cycles show whether a unit is slow
    bool blames_no_unit; // it tests a resource of the whole GPU, not a unit
    bool paired;         // blocks run in clusters of two, and share any blame
    enum check_method method;
    enum test_scope scope;
    enum test_reach reach;
    const char *rate;  // the name under which to report its speed, or NULL
    double operations; // per thread, to compute that speed
};

// A result that the host computes itself, in a test that is checked by vote.
struct spot_check {
    uint64_t value;
    uint64_t tolerance; // how far the result, as an integer, may be from `value`
    uint32_t lane, report;
};

// A test, and what is known about it so far.
struct planned_test {
    struct kernel_test test;
    uint64_t seed;
    bool prepared;     // the reference has run
    uint64_t *digests; // of one block; NULL until the reference, or a vote, has given them
    uint64_t
        *grid_digests; // of each block of `test.grid`, where they differ and are made in advance
    uint64_t *inputs;
    size_t input_words;
    int64_t cases;
    int64_t results; // of one block
    struct spot_check *spot_checks;
    size_t spot_check_count;
    uint32_t reports, traced_reports; // of each thread, under CHECK_BY_VOTE
    struct fault_injection injection;
    bool inject_once; // only the first launch has the fault, like a transient one
    struct unit_set covered;
    bool launched;
};

struct plan {
    const struct device_traits *traits;
    enum level level;
    bool beside_job;
    uint64_t seed;
    struct planned_test *tests;
    size_t count;
    const char *unsupported; // set instead of adding tests: what the GPU lacks
    double seconds;          // spent on its references
};

void plan_add(struct plan *plan, struct kernel_test test);
void plan_clear(struct plan *plan);

static inline uint32_t volume(dim3 shape) {
    return shape.x * shape.y * shape.z;
}

static inline dim3 along_x(uint32_t count) {
    return (dim3){count, 1, 1};
}

// The program that uses the harness defines this. It may be called on any thread that plans or
// runs.
__attribute__((noreturn)) void host_out_of_memory(void);

// Like calloc() and reallocarray(), but if memory runs out they call host_out_of_memory().
void *must_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
