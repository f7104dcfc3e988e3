// Checks that each thread gets the right size of its block and tile, and its rank in each.

#include "probes/probe.h"

DECLARE_KERNEL(tile_rank);

// `variant` is whether the runtime's partial tiles report their own size.
static void expect_tiles(struct expectation *expected, bool dynamic, uint32_t size) {
    const char *kind = dynamic ? "dynamic" : "static";
    EXPECT_CASE(expected, "size, %s tile %u", kind, size);
    for (uint32_t thread = 0; thread < expected->threads; thread++) {
        const uint32_t left = expected->threads - thread / size * size;
        if (!dynamic || left >= size)
            expect(expected, thread, size);
        else if (expected->variant)
            expect(expected, thread, left);
    }
    EXPECT_CASE(expected, "thread_rank, %s tile %u", kind, size);
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, thread % size);
}

static void reference(struct expectation *expected) {
    EXPECT_CASE(expected, "size, block");
    expect_everywhere(expected, expected->threads);
    EXPECT_CASE(expected, "thread_rank, block");
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, thread);

    for (uint32_t size = 2; size <= expected->warp_size; size *= 2)
        expect_tiles(expected, false, size);
    for (uint32_t size = 2; size <= expected->warp_size; size *= 2)
        expect_tiles(expected, true, size);
}

static void plan_tile_rank(struct plan *plan) {
    const struct kernel_test test = {.kernel = tile_rank_kernel,
                                     .reference = reference,
                                     .variant = plan->traits->platform.partial_tiles_report_size};
    plan_add_shapes(plan, test, 0);
}

const struct probe tile_rank_probe = {.plan = plan_tile_rank};
