// Runs one probe: launches its tests until each has run on every unit, and checks their results.
#pragma once

#include "probes/harness/plan.h"

struct probe_run {
    const struct probe_request *request;
    struct device *device;
    struct unit_log *unit_log;
    struct measurements *measurements;
    struct probe_report report; // a pass until something is wrong
    struct unit_set covered;    // units that ran every test that must run on all
    double first_seconds;       // GPU time of the last plan, without retries
    bool found_injection;       // the only error is the selftest's injected fault
};

// An empty plan for this round.
struct plan plan_for(const struct probe_request *request, const struct device *device);

// Returns false once a result is wrong or the device has failed.
bool probe_run_plan(struct probe_run *run, struct plan *plan);

// Whether a kernel that costs next to nothing can be launched and waited for.
bool probe_run_trivial_kernel(struct probe_run *run);

// Records a rate of `amount` in `seconds`, unless a job shares the GPU. The best rate of each name
// is kept.
void probe_run_measure(struct probe_run *run, const char *name, enum rate_unit unit, double amount,
                       double seconds);

// Marks the probe as failed, with a message made from `report.evidence`. Fill that in first.
void probe_run_fail(struct probe_run *run);

// In a selftest, if the injected fault was caught on the right unit, resets the report to a pass
// and returns true. The probe can then go on to a part that injects another.
bool probe_run_resume_selftest(struct probe_run *run);
