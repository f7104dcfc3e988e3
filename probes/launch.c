// A kernel starts, gets its argument, and tells each thread where it is.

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

static void indexes_reference(struct expectation *expected) {
    const uint32_t dimensions = expected->variant;
    EXPECT_CASE(expected, "threadIdx, %u dimensions", dimensions);
    for (uint32_t thread = 0; thread < expected->threads; thread++)
        expect(expected, thread, packed_position(thread, expected->block));
    EXPECT_CASE(expected, "blockIdx, %u dimensions", dimensions);
    expect_everywhere(expected, packed_position(expected->block_index, expected->grid));
    EXPECT_CASE(expected, "blockDim, %u dimensions", dimensions);
    expect_everywhere(expected, packed(expected->block));
    EXPECT_CASE(expected, "gridDim, %u dimensions", dimensions);
    expect_everywhere(expected, packed(expected->grid));
}

void plan_add_plain_launches(struct plan *plan, bool cooperative) {
    const dim3 block = along_x(4 * plan->traits->warp_size);
    plan_add(plan, (struct trial){.kernel = empty_kernel,
                                  .block = block,
                                  .cooperative = cooperative,
                                  .reach = REACH_ANY_UNIT});
    plan_add(plan, (struct trial){.kernel = echo_kernel,
                                  .reference = echo_reference,
                                  .block = block,
                                  .cooperative = cooperative});
}

static void plan_launch(struct plan *plan) {
    const uint32_t width = plan->traits->warp_size, units = plan->traits->units;
    const dim3 blocks[] = {{2 * width, 1, 1}, {width / 2, 4, 1}, {width / 4, 2, 4}};
    const dim3 grids[] = {{units, 1, 1}, {units / 3 + 1, 3, 1}, {units / 6 + 1, 2, 3}};
    plan_add_plain_launches(plan, false);
    for (uint32_t i = 0; i < ARRAY_SIZE(blocks); i++)
        plan_add(plan, (struct trial){.kernel = indexes_kernel,
                                      .reference = indexes_reference,
                                      .block = blocks[i],
                                      .grid = grids[i],
                                      .variant = i + 1,
                                      .scope = DIFFERENT_IN_EACH_BLOCK});
}

const struct probe launch_probe = {.plan = plan_launch};
