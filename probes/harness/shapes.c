#include "probes/harness/shapes.h"

enum axis { AXIS_X, AXIS_Y, AXIS_Z, AXES };

struct shaper {
    struct plan *plan;
    struct trial trial;
    uint32_t bytes_per_thread;
};

static dim3 along(enum axis axis, uint32_t count) {
    const uint32_t length = count > 0 ? count : 1;
    return (dim3){axis == AXIS_X ? length : 1, axis == AXIS_Y ? length : 1,
                  axis == AXIS_Z ? length : 1};
}

static void add(struct shaper *shaper, dim3 block, dim3 grid) {
    const struct device_traits *traits = shaper->plan->traits;
    if (block.x > traits->max_block.x || block.y > traits->max_block.y ||
        block.z > traits->max_block.z)
        return;
    struct trial trial = shaper->trial;
    trial.block = block;
    trial.grid = grid;
    trial.shared_bytes = volume(block) * shaper->bytes_per_thread;
    trial.scratch_bytes_per_block = trial.shared_bytes;
    plan_add(shaper->plan, trial);
}

static uint32_t at_most_a_block(uint32_t threads) {
    return threads < MAX_BLOCK_THREADS ? threads : MAX_BLOCK_THREADS;
}

static void add_every_block(struct shaper *shaper) {
    const struct device_traits *traits = shaper->plan->traits;
    const uint32_t width = traits->warp_size;
    const dim3 grid = along_x(traits->units);
    const dim3 blocks[] = {
        {1, 1, 1},
        along(AXIS_X, at_most_a_block(traits->max_block.x)),
        along(AXIS_Y, at_most_a_block(traits->max_block.y)),
        along(AXIS_Z, at_most_a_block(traits->max_block.z)),
        {16, 8, 8},
        {32, 32, 1},
        {64, 8, 2},
        {16, 16, 3},
        {width - 1, 3, 3},
        {width + 1, 3, 3},
    };
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        add(shaper, blocks[i], grid);
    for (enum axis axis = AXIS_X; axis < AXES; axis++)
        for (uint32_t tenths = 1; tenths <= 25; tenths++)
            add(shaper, along(axis, width * tenths / 10), grid);
}

static void add_every_grid(struct shaper *shaper, dim3 block) {
    static const uint32_t tenths[] = {5, 9, 10, 11, 15, 19, 20, 30, 40};
    add(shaper, block, along_x(1));
    add(shaper, block, (dim3){5, 5, 5});
    for (enum axis axis = AXIS_X; axis < AXES; axis++)
        for (size_t i = 0; i < ARRAY_SIZE(tenths); i++)
            add(shaper, block, along(axis, shaper->plan->traits->units * tenths[i] / 10));
}

void plan_add_shapes(struct plan *plan, struct trial trial, uint32_t bytes_per_thread) {
    struct shaper shaper = {plan, trial, bytes_per_thread};
    const uint32_t width = plan->traits->warp_size;
    const dim3 everywhere = along_x(plan->traits->units);
    // Four warps reach each of a unit's four schedulers. An odd count leaves a partial tile of
    // every size.
    const uint32_t odd = (uint32_t)(draw(plan->seed, 1, 0) % (width * 5 / 4 - 1)) * 2 + 3;
    add(&shaper, along_x(4 * width), everywhere);
    add(&shaper, along_x(odd), everywhere);
    if (plan->level == LEVEL_QUICK)
        return;

    shaper.trial.reach = REACH_ANY_UNIT;
    add_every_block(&shaper);
    add_every_grid(&shaper, along_x(width + 3));
}
