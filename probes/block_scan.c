// Checks prefix sums across a block, at every power-of-two block size.

#include "probes/probe.h"

DECLARE_KERNEL(block_scan);

static void expect_random_scan(struct expectation *expected, uint32_t stream) {
    uint32_t sum = 0;
    for (uint32_t thread = 0; thread < expected->threads; thread++) {
        sum += (uint32_t)draw(expected->seed, stream, thread);
        expect(expected, thread, sum);
    }
}

static void reference(struct expectation *expected) {
    const dim3 block = expected->block;
    EXPECT_CASE(expected, "scan of 1, 2, 3 and so on, block %u x %u", block.x, block.y);
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, (thread + 1) * (thread + 2) / 2);

    EXPECT_CASE(expected, "scan of random values, block %u x %u", block.x, block.y);
    expect_random_scan(expected, 0);
    EXPECT_CASE(expected, "scan by warps in static shared memory, block %u x %u", block.x, block.y);
    expect_random_scan(expected, 1);
}

static void plan_block_scan(struct plan *plan) {
    for (uint32_t threads = 1; threads <= MAX_BLOCK_THREADS; threads *= 2) {
        struct kernel_test test = {.kernel = block_scan_kernel,
                                   .reference = reference,
                                   .block = {1, threads, 1},
                                   .shared_bytes = threads * (uint32_t)sizeof(uint32_t)};
        plan_add(plan, test);
        test.block = along_x(threads);
        plan_add(plan, test);
    }
}

const struct probe block_scan_probe = {.plan = plan_block_scan};
