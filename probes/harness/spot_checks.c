#include "probes/harness/spot_checks.h"

#include "probes/harness/expect.h"
#include "probes/harness/memory_recheck.h"

static uint64_t traced_value(const struct launch *launch, uint32_t block,
                             const struct spot_check *spot_check) {
    const struct trace *trace = &launch->args.trace;
    return launch->traced[((size_t)block * trace->threads + spot_check->lane) * trace->length +
                          spot_check->report];
}

static const struct spot_check *find_failed_spot_check(const struct launch *launch) {
    const struct planned_test *planned = launch->planned;
    for (const struct spot_check *spot = planned->spot_checks;
         spot < planned->spot_checks + planned->spot_check_count; spot++)
        if (traced_value(launch, 0, spot) - (spot->value - spot->tolerance) > 2 * spot->tolerance)
            return spot;
    return NULL;
}

// Tells a memory fault from wrong computation. Blocks with equal digests computed equal values, so
// if their traced copies differ, those were corrupted afterwards.
static enum spot_check_result find_cause(struct device *device, const struct launch *launch,
                                         bool copies_differ, struct evidence *evidence) {
    if (copies_differ)
        TEXT_SET(evidence->case_name, "results in device memory, or their copy to the host");
    return copies_differ || memory_recheck_inputs(device, launch, evidence)
               ? SPOT_CHECKS_CORRUPTED
               : SPOT_CHECKS_WRONG_ON_ALL_UNITS;
}

enum spot_check_result spot_checks_verify(struct device *device, const struct launch *launch,
                                          struct evidence *evidence) {
    struct planned_test *planned = launch->planned;
    const uint32_t reports = launch_warps(launch, 0)->reports;
    if (reports != planned->reports) {
        TEXT_SET(evidence->case_name, "count of each thread's results");
        evidence_set_values(evidence, planned->reports, reports);
        return find_cause(device, launch, reports != launch_warps(launch, 1)->reports, evidence);
    }
    const struct spot_check *found = find_failed_spot_check(launch);
    if (!found)
        return SPOT_CHECKS_PASS;

    const struct spot_check failed = *found; // a copy, since expect_trace() rebuilds the list
    struct expected_trace trace = {.thread = failed.lane, .wanted = failed.report};
    expect_trace(planned, &device->traits, launch->grid, 0, &trace);
    TEXT_FORMAT(evidence->case_name, "%s, lane %u", trace.name, failed.lane);
    const uint64_t actual = traced_value(launch, 0, &failed);
    evidence_set_values(evidence, failed.value, actual);
    return find_cause(device, launch, actual != traced_value(launch, 1, &failed), evidence);
}
