// Checks that a block's barrier holds its threads until all have written, and again until all have
// read.

#include "probes/slots.h"

DECLARE_KERNEL(block_sync);

static void reference(struct expectation *expected) {
    uint32_t stream = 0;
    expect_slots(expected, "__syncthreads", expected->threads, BLOCK_SYNC_PHASES, &stream);
    expect_slots(expected, "block.sync", expected->threads, BLOCK_SYNC_PHASES, &stream);
}

static void plan_block_sync(struct plan *plan) {
    plan_add_shapes(plan, (struct kernel_test){.kernel = block_sync_kernel, .reference = reference},
                    SLOT_BYTES_PER_THREAD);
}

const struct probe block_sync_probe = {.plan = plan_block_sync};
