// Checks that a cooperative launch starts, and that each thread gets its right rank in the grid.

#include "probes/launch.h"

DECLARE_KERNEL(grid_group);

static void reference(struct expectation *expected) {
    EXPECT_CASE(expected, "the grid's validity");
    expect_everywhere(expected, true);
    expect_grid_group(expected);
}

static void plan_cooperative_launch(struct plan *plan) {
    plan_add_plain_launches(plan, true);
    plan_add(plan, (struct kernel_test){.kernel = grid_group_kernel,
                                        .reference = reference,
                                        .block = along_x(4 * plan->traits->warp_size),
                                        .cooperative = true,
                                        .scope = DIFFERENT_IN_EACH_BLOCK});
}

const struct probe cooperative_launch_probe = {.plan = plan_cooperative_launch,
                                               .cooperative = true};
