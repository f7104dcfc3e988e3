// Helpers for kernel tests that load every unit fully, for a time that depends on the level and the
// chip.
#pragma once

#include "platforms/chip.h"
#include "probes/harness/plan.h"

static inline bool has_feature(const struct device_traits *traits, enum feature feature) {
    return feature == FEATURE_ANY || traits->platform.features >> feature & 1;
}

// Whether to plan the full amount of work: a full round, with no job on the GPU.
static inline bool plan_is_full(const struct plan *plan) {
    return plan->level == LEVEL_FULL && !plan->beside_job;
}

// A test with one block of SATURATING_THREADS on each unit, checked by vote.
struct kernel_test saturating_test(const struct plan *plan, kernel_address *kernel,
                                   void (*reference)(struct expectation *expected));

// Scales `steps`, which is tuned for an idle H100, down for this GPU and for running beside a job.
// At least 1.
uint32_t plan_steps(const struct plan *plan, uint32_t steps);

// Adds the test once, or in a full round `times`, each with a seed of its own.
void plan_add_times(struct plan *plan, struct kernel_test test, uint32_t times);
