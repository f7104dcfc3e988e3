// A tile's barrier holds its threads until all have written, and again until all have read.

#include "probes/slots.h"

DECLARE_KERNEL(tile_sync);

static void reference(struct expectation *expected) {
    uint32_t stream = 0;
    for (uint32_t size = 2; size <= expected->warp_size; size *= 2)
        expect_slots(expected, "tile.sync", size, TILE_SYNC_PHASES, &stream);
}

static void plan_tile_sync(struct plan *plan) {
    plan_add_shapes(plan, (struct trial){.kernel = tile_sync_kernel, .reference = reference},
                    SLOT_BYTES_PER_THREAD);
}

const struct probe tile_sync_probe = {.plan = plan_tile_sync};
