// One probe's turn in a round: launches its trials until each has run everywhere, and judges them.
#pragma once

#include "probes/harness/plan.h"

struct probe_run {
    const struct probe_request *request;
    struct device *device;
    struct unit_log *unit_log;
    struct measurements *measurements;
    struct probe_report report; // a pass until something is wrong
    struct unit_set covered;    // by each trial so far that had to run everywhere
    double first_seconds;       // on the GPU, of the latest plan's first launches
    bool found_injection;       // what is wrong is the selftest's bit, and nothing else
};

// An empty plan for this round.
struct plan plan_for(const struct probe_request *request, const struct device *device);

// Returns false once a result is wrong or the device has failed.
bool probe_run_plan(struct probe_run *run, struct plan *plan);

// Records that `amount` took `seconds`, unless that was beside a job. The best of a name counts.
void probe_run_measure(struct probe_run *run, const char *name, enum rate_unit unit, double amount,
                       double seconds);

// For when `report.evidence` has been filled in.
void probe_run_fail(struct probe_run *run);

// In a selftest, takes back the failure of a plant that was caught and located, so that the probe
// can go on to a part that has a plant of its own. Returns whether it did.
bool probe_run_resume_selftest(struct probe_run *run);
