// Checks that a kernel starts, and gets the right arguments, indexes and dimensions.

#include "probes/launch.h"

DECLARE_KERNEL(empty);
DECLARE_KERNEL(echo);
DECLARE_KERNEL(indexes);

static void echo_reference(struct expectation *expected) {
    EXPECT_CASE(expected, "the kernel's argument");
    expect_everywhere(expected, expected->seed);
}

static uint64_t packed(dim3 triple) {
    return triple.x + ((uint64_t)triple.y << 32) + ((uint64_t)triple.z << 48);
}

static uint64_t packed_position(uint32_t rank, dim3 shape) {
    return packed((dim3){rank % shape.x, rank / shape.x % shape.y, rank / (shape.x * shape.y)});
}

static void start_case(struct expectation *expected, const char *name) {
    const dim3 grid = expected->grid, block = expected->block;
    EXPECT_CASE(expected, "%s, grid %u x %u x %u, block %u x %u x %u", name, grid.x, grid.y, grid.z,
                block.x, block.y, block.z);
}

static void indexes_reference(struct expectation *expected) {
    start_case(expected, "threadIdx");
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, packed_position(thread, expected->block));
    start_case(expected, "blockIdx");
    expect_everywhere(expected, packed_position(expected->block_index, expected->grid));
    start_case(expected, "blockDim");
    expect_everywhere(expected, packed(expected->block));
    start_case(expected, "gridDim");
    expect_everywhere(expected, packed(expected->grid));
    expect_grid_group(expected);
}

void expect_grid_group(struct expectation *expected) {
    start_case(expected, "the grid's size");
    expect_everywhere(expected, (uint64_t)volume(expected->grid) * expected->threads);
    start_case(expected, "rank in the grid");
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, (uint64_t)expected->block_index * expected->threads + thread);
}

void plan_add_plain_launches(struct plan *plan, bool cooperative) {
    const dim3 block = along_x(4 * plan->traits->warp_size);
    plan_add(plan, (struct kernel_test){.kernel = empty_kernel,
                                        .block = block,
                                        .cooperative = cooperative,
                                        .reach = REACH_ANY_UNIT});
    plan_add(plan, (struct kernel_test){.kernel = echo_kernel,
                                        .reference = echo_reference,
                                        .block = block,
                                        .cooperative = cooperative});
}

// Adds blocks of 1, 2 and 3 dimensions in grids of 1, 2 and 3. The host must compute each block's
// results separately, so to save time only one grid for each block shape is large enough to cover
// all units.
static void add_dimensions(struct plan *plan, struct kernel_test test) {
    const uint32_t width = plan->traits->warp_size, units = plan->traits->units;
    const dim3 blocks[] = {{2 * width, 1, 1}, {width / 2, 4, 1}, {width / 4, 2, 4}};
    const dim3 wide[] = {{units, 1, 1}, {units / 3 + 1, 3, 1}, {units / 6 + 1, 2, 3}};
    const dim3 narrow[] = {{3, 1, 1}, {2, 3, 1}, {2, 2, 3}};
    for (size_t block = 0; block < ARRAY_SIZE(blocks); block++)
        for (size_t grid = 0; grid < ARRAY_SIZE(wide); grid++) {
            test.block = blocks[block];
            test.grid = grid == block ? wide[grid] : narrow[grid];
            test.reach = grid == block ? REACH_EVERY_UNIT : REACH_ANY_UNIT;
            plan_add(plan, test);
        }
}

static void plan_launch(struct plan *plan) {
    const struct kernel_test indexes = {
        .kernel = indexes_kernel, .reference = indexes_reference, .scope = DIFFERENT_IN_EACH_BLOCK};
    plan_add_plain_launches(plan, false);
    add_dimensions(plan, indexes);
    if (plan->level == LEVEL_FULL)
        plan_add_combinations(plan, indexes);
}

const struct probe launch_probe = {.plan = plan_launch, .run = run_argument_launches};
