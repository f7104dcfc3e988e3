// Checks that the grid's barrier holds every block until all have written, and makes their writes
// visible.

#include <assert.h>

#include "kernels/grid_sync.h"
#include "probes/probe.h"

DECLARE_KERNEL(grid_sync);

// An upper bound only: the harness cuts a cooperative grid down to half of the GPU's occupancy.
enum { MOST_BLOCKS_PER_UNIT = 16 };

static uint32_t word(const struct expectation *expected, uint32_t phase, uint32_t stream,
                     uint32_t item) {
    return (uint32_t)draw(expected->seed, phase * GRID_SYNC_STREAMS + stream, item);
}

static void expect_sums(struct expectation *expected, const uint64_t *sums) {
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, sums[thread]);
}

static void expect_slots_of_blocks(struct expectation *expected, uint32_t phase) {
    uint64_t sums[MAX_BLOCK_THREADS] = {0};
    EXPECT_CASE(expected, "sum of the blocks' slots, phase %u", phase);
    for (uint32_t block = 0; block < volume(expected->grid); block++)
        sums[block % expected->threads] += word(expected, phase, STREAM_SLOTS, block);
    expect_sums(expected, sums);
}

static void expect_cells(struct expectation *expected, uint32_t phase) {
    const uint32_t threads = volume(expected->grid) * expected->threads;
    assert(threads >= 2);
    const uint32_t most = threads < GRID_SYNC_CELLS ? threads : GRID_SYNC_CELLS;
    const uint32_t count = most - word(expected, phase, STREAM_CHOICES, CHOICE_COUNT) % (most / 2);
    const uint32_t overwritten = word(expected, phase, STREAM_CHOICES, CHOICE_CELL) % count;

    uint64_t sums[MAX_BLOCK_THREADS] = {0};
    EXPECT_CASE(expected, "sum of the threads' cells, one overwritten, phase %u", phase);
    for (uint32_t cell = 0; cell < count; cell++)
        sums[cell % expected->threads] += cell == overwritten
                                              ? word(expected, phase, STREAM_CHOICES, CHOICE_VALUE)
                                              : word(expected, phase, STREAM_CELLS, cell);
    expect_sums(expected, sums);
}

static void reference(struct expectation *expected) {
    for (uint32_t phase = 0; phase < GRID_SYNC_PHASES; phase++) {
        expect_slots_of_blocks(expected, phase);
        expect_cells(expected, phase);
    }
}

static void plan_grid_sync(struct plan *plan) {
    if (plan->traits->platform.no_grid_barrier[0]) {
        plan->unsupported = plan->traits->platform.no_grid_barrier;
        return;
    }
    plan_add(plan, (struct kernel_test){.kernel = grid_sync_kernel,
                                        .reference = reference,
                                        .block = along_x(256),
                                        .grid = along_x(MOST_BLOCKS_PER_UNIT * plan->traits->units),
                                        .scratch_bytes = GRID_SYNC_CELLS * sizeof(uint32_t),
                                        .scratch_bytes_per_block = sizeof(uint32_t),
                                        .cooperative = true,
                                        .scope = SAME_IN_EACH_BLOCK});
}

const struct probe grid_sync_probe = {.plan = plan_grid_sync, .cooperative = true};
