// Checks that no contended atomic update is lost, in shared or global memory, within a block or
// between units.

#include "kernels/atomics.h"
#include "probes/probe.h"

DECLARE_KERNEL(block_atomics);
DECLARE_KERNEL(grid_add);
DECLARE_KERNEL(grid_total);

static const uint32_t START = POISON_BYTE * 0x01010101U;

static void expect_counters(struct expectation *expected, const char *memory) {
    uint32_t sum = START, largest = START, swapped = START;
    for (uint32_t thread = 0; thread < expected->threads; thread++) {
        swapped += (uint32_t)draw(expected->seed, thread % CAS_EVERY, thread);
        for (uint32_t iteration = 0; iteration < ATOMIC_ITERATIONS; iteration++) {
            const uint32_t value = (uint32_t)draw(expected->seed, iteration, thread);
            sum += value;
            largest = value > largest ? value : largest;
        }
    }
    EXPECT_CASE(expected, "add, %s memory", memory);
    expect_everywhere(expected, sum);
    EXPECT_CASE(expected, "max, %s memory", memory);
    expect_everywhere(expected, largest);
    EXPECT_CASE(expected, "compare-and-swap, %s memory", memory);
    expect_everywhere(expected, swapped);
    EXPECT_CASE(expected, "exchange, %s memory", memory);
    expect_everywhere(expected, sum + START);
}

static void block_reference(struct expectation *expected) {
    expect_counters(expected, "shared");
    expect_counters(expected, "global");
}

static void grid_reference(struct expectation *expected) {
    uint32_t of_a_block = 0;
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        of_a_block += (uint32_t)draw(expected->seed, 0, thread);
    EXPECT_CASE(expected, "add, by every block to one counter");
    expect_everywhere(expected, START + of_a_block * volume(expected->grid));
}

static void plan_atomics(struct plan *plan) {
    const dim3 block = along_x(4 * plan->traits->warp_size);
    plan_add(plan, (struct kernel_test){.kernel = block_atomics_kernel,
                                        .reference = block_reference,
                                        .block = block,
                                        .shared_bytes = sizeof(uint32_t[COUNTERS]),
                                        .scratch_bytes_per_block = sizeof(uint32_t[COUNTERS]),
                                        .poison_scratch = true});
    plan_add(plan, (struct kernel_test){.setup_kernel = grid_add_kernel,
                                        .kernel = grid_total_kernel,
                                        .reference = grid_reference,
                                        .block = block,
                                        .scratch_bytes = sizeof(uint32_t),
                                        .poison_scratch = true,
                                        .scope = SAME_IN_EACH_BLOCK,
                                        .reach = REACH_ANY_UNIT,
                                        .blames_no_unit = true});
}

const struct probe atomics_probe = {.plan = plan_atomics};
