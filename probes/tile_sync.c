// Checks that a tile's barrier holds its threads until all have written, and again until all have
// read.

#include "probes/slots.h"

DECLARE_KERNEL(tile_sync);

// Each phase but the first has random waits.
enum { PHASES = 3, MANY_PHASES = 33 };

static void reference(struct expectation *expected) {
    uint32_t stream = 0;
    for (uint32_t size = 2; size <= expected->warp_size; size *= 2)
        expect_slots(expected, "tile.sync", size, expected->variant, &stream);
}

static void plan_tile_sync(struct plan *plan) {
    struct kernel_test test = {
        .kernel = tile_sync_kernel, .reference = reference, .variant = PHASES};
    plan_add_shapes(plan, test, SLOT_BYTES_PER_THREAD);
    if (plan->level == LEVEL_QUICK)
        return;

    test.variant = MANY_PHASES;
    test.block = along_x(4 * plan->traits->warp_size);
    test.shared_bytes = test.block.x * SLOT_BYTES_PER_THREAD;
    test.scratch_bytes_per_block = test.shared_bytes;
    plan_add(plan, test);
}

const struct probe tile_sync_probe = {.plan = plan_tile_sync};
