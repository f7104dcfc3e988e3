#include "probes/harness/saturation.h"

enum { SLOWNESS_BESIDE_A_JOB = 12 };

struct kernel_test saturating_test(const struct plan *plan, kernel_address *kernel,
                                   void (*reference)(struct expectation *expected)) {
    // A block that takes all of a unit's shared memory cannot share the unit, so every unit gets
    // one block.
    return (struct kernel_test){.kernel = kernel,
                                .reference = reference,
                                .method = CHECK_BY_VOTE,
                                .block = along_x(SATURATING_THREADS),
                                .shared_bytes = plan->traits->platform.shared_limit};
}

uint32_t plan_steps(const struct plan *plan, uint32_t steps) {
    steps /= plan->traits->platform.slowness * (plan->beside_job ? SLOWNESS_BESIDE_A_JOB : 1);
    return steps > 0 ? steps : 1;
}

void plan_add_times(struct plan *plan, struct kernel_test test, uint32_t times) {
    const uint32_t count = !plan_is_full(plan) ? 1 : plan->traits->platform.emulated ? 2 : times;
    for (uint32_t i = 0; i < count; i++)
        plan_add(plan, test);
}
