// Trials that keep every unit busy for as long as the level and the chip allow.
#pragma once

#include "platforms/chip.h"
#include "probes/harness/plan.h"

static inline bool has_feature(const struct device_traits *traits, enum feature feature) {
    return feature == FEATURE_ANY || traits->platform.features >> feature & 1;
}

// Whether the GPU is ours for as long as a full round takes.
static inline bool plan_is_full(const struct plan *plan) {
    return plan->level == LEVEL_FULL && !plan->beside_job;
}

// One block of SATURATING_THREADS on each unit, judged by agreement.
struct kernel_test saturating_test(const struct plan *plan, kernel_address *kernel,
                                   void (*reference)(struct expectation *expected));

// How many steps to take here, of work that takes `steps` on an idle H100. At least 1.
uint32_t plan_steps(const struct plan *plan, uint32_t steps);

// Adds the trial once, or in a full round `times`, each with a seed of its own.
void plan_add_times(struct plan *plan, struct kernel_test test, uint32_t times);
