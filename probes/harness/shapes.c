#include "probes/harness/shapes.h"

enum axis { AXIS_X, AXIS_Y, AXIS_Z, AXES };

enum { BLOCK_STEPS = 25, MOST_SHAPES = AXES * BLOCK_STEPS + 10 };

struct shapes {
    dim3 each[MOST_SHAPES];
    size_t count;
};

struct shape_adder {
    struct plan *plan;
    struct kernel_test test;
    uint32_t bytes_per_thread;
};

static dim3 along(enum axis axis, uint32_t count) {
    const uint32_t length = count > 0 ? count : 1;
    return (dim3){axis == AXIS_X ? length : 1, axis == AXIS_Y ? length : 1,
                  axis == AXIS_Z ? length : 1};
}

static uint32_t at_most_a_block(uint32_t threads) {
    return threads < MAX_BLOCK_THREADS ? threads : MAX_BLOCK_THREADS;
}

static struct shapes block_shapes(const struct device_traits *traits) {
    const uint32_t width = traits->warp_size;
    const dim3 most = traits->max_block;
    const dim3 named[MOST_SHAPES - AXES * BLOCK_STEPS] = {
        {1, 1, 1},
        along(AXIS_X, at_most_a_block(most.x)),
        along(AXIS_Y, at_most_a_block(most.y)),
        along(AXIS_Z, at_most_a_block(most.z)),
        {16, 8, 8},
        {32, 32, 1},
        {64, 8, 2},
        {16, 16, 3},
        {width - 1, 3, 3},
        {width + 1, 3, 3},
    };
    struct shapes blocks = {0};
    for (uint32_t i = 0; i < MOST_SHAPES; i++) {
        const dim3 block = i < AXES * BLOCK_STEPS
                               ? along((enum axis)(i % AXES), width * (i / AXES + 1) / 10)
                               : named[i - AXES * BLOCK_STEPS];
        if (block.x <= most.x && block.y <= most.y && block.z <= most.z)
            blocks.each[blocks.count++] = block;
    }
    return blocks;
}

static struct shapes grid_shapes(const struct device_traits *traits) {
    static const uint32_t tenths[] = {5, 9, 10, 11, 15, 19, 20, 30, 40};
    struct shapes grids = {.each = {{1, 1, 1}, {5, 5, 5}}, .count = 2};
    for (enum axis axis = AXIS_X; axis < AXES; axis++)
        for (size_t i = 0; i < ARRAY_SIZE(tenths); i++)
            grids.each[grids.count++] = along(axis, traits->units * tenths[i] / 10);
    return grids;
}

static void add_shape(struct shape_adder *adder, dim3 block, dim3 grid) {
    struct kernel_test test = adder->test;
    test.block = block;
    test.grid = grid;
    test.shared_bytes = volume(block) * adder->bytes_per_thread;
    test.scratch_bytes_per_block = test.shared_bytes;
    plan_add(adder->plan, test);
}

// Testing every pair of block and grid shapes would take seconds. So each block shape gets the next
// grid shape, starting from a random one. A round has every shape of each, and all pairs are
// equally likely.
static void add_combinations(struct shape_adder *adder, uint32_t most_threads) {
    const struct shapes blocks = block_shapes(adder->plan->traits);
    const struct shapes grids = grid_shapes(adder->plan->traits);
    size_t next_grid = draw(adder->plan->seed, 1, 1) % grids.count;
    for (size_t i = 0; i < blocks.count; i++)
        if (volume(blocks.each[i]) <= most_threads)
            add_shape(adder, blocks.each[i], grids.each[next_grid++ % grids.count]);
}

void plan_add_combinations(struct plan *plan, struct kernel_test test) {
    test.reach = REACH_ANY_UNIT;
    add_combinations(&(struct shape_adder){plan, test, 0}, MAX_BLOCK_THREADS);
}

void plan_add_shapes(struct plan *plan, struct kernel_test test, uint32_t bytes_per_thread) {
    struct shape_adder adder = {plan, test, bytes_per_thread};
    const uint32_t width = plan->traits->warp_size;
    const dim3 everywhere = along_x(plan->traits->units);
    // Four warps reach each of a unit's four schedulers.
    // An odd count leaves a partial tile of every size.
    const uint32_t odd = (uint32_t)(draw(plan->seed, 1, 0) % (width * 5 / 4 - 1)) * 2 + 3;
    add_shape(&adder, along_x(4 * width), everywhere);
    add_shape(&adder, along_x(odd), everywhere);
    if (plan->level == LEVEL_QUICK)
        return;

    adder.test.reach = REACH_ANY_UNIT;
    const struct shapes blocks = block_shapes(plan->traits);
    for (size_t i = 0; i < blocks.count; i++)
        add_shape(&adder, blocks.each[i], everywhere);
    add_combinations(&adder, width * BLOCK_STEPS / 10);
}
