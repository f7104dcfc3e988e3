#include "probes/harness/run.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "probes/harness/evidence.h"
#include "probes/harness/expect.h"
#include "probes/harness/injection.h"
#include "probes/harness/spot_checks.h"
#include "probes/harness/vote.h"

DECLARE_KERNEL(census);

enum { ATTEMPTS = 6 };

struct plan plan_for(const struct probe_request *request, const struct device *device) {
    return (struct plan){.traits = &device->traits,
                         .level = request->level,
                         .beside_job = request->beside_job,
                         .seed = (uint64_t)request->seed};
}

void probe_run_fail(struct probe_run *run) {
    const struct evidence *evidence = &run->report.evidence;
    char where[GPU_NAME_SIZE] = "got";
    if (evidence->unit != UNKNOWN)
        TEXT_FORMAT(where, "unit %d, lane %d returned", evidence->unit, evidence->lane);
    run->report.result = RESULT_FAIL;
    run->report.stray = run->request->selftest && !run->found_injection;
    TEXT_FORMAT(run->report.message, "%s: %s %s, not %s", evidence->case_name, where,
                evidence->actual, evidence->expected);
}

bool probe_run_resume_selftest(struct probe_run *run) {
    struct probe_report *report = &run->report;
    if (report->result != RESULT_FAIL || !run->found_injection ||
        report->evidence.unit != report->planted_unit)
        return false;
    run->found_injection = false;
    report->result = RESULT_PASS;
    report->message[0] = '\0';
    record_init(&evidence_record, &report->evidence);
    return !run->device->failed;
}

void probe_run_measure(struct probe_run *run, const char *name, enum rate_unit unit, double amount,
                       double seconds) {
    struct measurements *all = run->measurements;
    if (run->request->beside_job || !(seconds > 0))
        return;
    struct rate *rate = all->rates;
    while (rate < all->rates + all->rate_count && strcmp(rate->name, name) != 0)
        rate++;
    if (rate == all->rates + all->rate_count) {
        assert(all->rate_count < MAX_RATES);
        all->rate_count++;
        *rate = (struct rate){.unit = unit};
        TEXT_SET(rate->name, name);
    }
    rate->per_second = fmax(rate->per_second, amount / seconds);
    rate->amount += amount;
}

static void note_where_blocks_ran(struct probe_run *run, const struct launch *launch) {
    struct planned_test *planned = launch->planned;
    for (uint32_t block = 0; block < launch->args.blocks; block++) {
        const struct warp_record *warps = launch_warps(launch, block);
        const int32_t unit = launch_unit(launch, block);
        if (unit == UNKNOWN)
            continue;
        unit_set_add(&planned->covered, unit);
        unit_set_add(&run->unit_log->seen, unit);
        run->unit_log->registers[unit] = warps->began_on;
        if (planned->test.timed && !run->request->beside_job)
            unit_log_time_block(run->unit_log, unit, warps, launch->warps_per_block);
    }
}

// Reruns a failed test until it has reached every unit, adding the wrong ones to `wrong`. If missed
// units counted as correct, a software bug, which affects all units, would look like a hardware
// fault. Returns whether every block was wrong.
static bool try_missed_units(struct probe_run *run, struct planned_test *planned,
                             struct unit_set *wrong) {
    const struct device_traits *traits = &run->device->traits;
    bool everywhere = true;
    for (uint32_t attempt = 1;
         attempt < ATTEMPTS && (uint32_t)unit_set_count(&planned->covered) < traits->units;
         attempt++) {
        struct batch batch = {.device = run->device};
        struct mismatch mismatch = {0};
        if (!batch_add(&batch, planned, attempt) || !batch_run(&batch))
            break;
        mismatch_find(traits, &batch.launches[0], &mismatch, wrong);
        note_where_blocks_ran(run, &batch.launches[0]);
        everywhere &= mismatch.everywhere;
    }
    return everywhere;
}

static void fail_on_all_units(struct probe_run *run) {
    run->report.units_wrong = (int32_t)run->device->traits.units;
    run->report.advisory = run->device->unvalidated;
    probe_run_fail(run);
}

static void fail_on_mismatch(struct probe_run *run, const struct launch *launch, uint32_t attempt,
                             const struct mismatch *mismatch, struct unit_set *units) {
    evidence_gather(run->device, launch, attempt, mismatch, &run->report.evidence);
    bool everywhere = mismatch->everywhere;
    if (run->report.evidence.unit != UNKNOWN) {
        everywhere &= try_missed_units(run, launch->planned, units);
        run->report.units_wrong = unit_set_count(units);
        unit_set_unite(&run->unit_log->wrong, units);
    }
    // An unvalidated probe that is wrong everywhere may have a bug, so it is only advisory. That
    // does not apply if memory or a copy was to blame, in which case the evidence names no lane.
    run->report.advisory =
        run->device->unvalidated && everywhere &&
        (run->report.evidence.lane != UNKNOWN || mismatch->actual == POISON_WORD);
    probe_run_fail(run);
}

static void fail_without_majority(struct probe_run *run, const struct launch *launch,
                                  uint32_t attempt, const struct mismatch *mismatch) {
    struct evidence *evidence = &run->report.evidence;
    const int32_t voters = unit_set_count(&launch->planned->covered);
    evidence_gather(run->device, launch, attempt, mismatch, evidence);
    if (evidence->lane != UNKNOWN) { // neither memory nor a copy explains it
        char name[sizeof evidence->case_name];
        TEXT_SET(name, evidence->case_name);
        TEXT_FORMAT(evidence->case_name, "%s; the runs differ, with no majority", name);
        // Most units are unlikely to fail at once, so an unvalidated probe may itself be wrong.
        run->report.advisory = run->device->unvalidated && voters >= LEAST_VOTERS;
    }
    evidence_name_no_unit(evidence);
    probe_run_fail(run);
}

static bool wrote_no_results(const struct launch *launch) {
    for (uint32_t block = 0; block < launch->args.blocks; block++)
        if (*launch_digests(launch, block) != POISON_WORD)
            return false;
    return true;
}

static void run_spot_checks(struct probe_run *run, const struct launch *launch) {
    const enum spot_check_result result =
        spot_checks_verify(run->device, launch, &run->report.evidence);
    if (result == SPOT_CHECKS_WRONG_ON_ALL_UNITS)
        fail_on_all_units(run);
    else if (result == SPOT_CHECKS_CORRUPTED)
        probe_run_fail(run);
}

static void check_digests(struct probe_run *run, const struct launch *launch, uint32_t attempt) {
    const bool voted = launch->planned->test.method == CHECK_BY_VOTE;
    const bool has_majority = !voted || vote_on_digests(launch);
    struct mismatch mismatch = {0};
    struct unit_set units = {0};
    const bool wrong = mismatch_find(&run->device->traits, launch, &mismatch, &units);
    note_where_blocks_ran(run, launch);
    run->found_injection = wrong && injection_explains(&launch->args.injection, &mismatch);
    if (wrote_no_results(launch)) {
        TEXT_SET(run->report.evidence.case_name, "no result; count of blocks that gave any");
        evidence_set_values(&run->report.evidence, launch->args.blocks, 0);
        fail_on_all_units(run);
    } else if (!has_majority) {
        fail_without_majority(run, launch, attempt, &mismatch);
    } else if (wrong) {
        fail_on_mismatch(run, launch, attempt, &mismatch, &units);
    } else if (voted) {
        run_spot_checks(run, launch);
    }
}

// Checks a finished launch and adds it to the report's totals. Returns false if the probe has
// failed.
static bool check_launch(struct probe_run *run, const struct launch *launch, uint32_t attempt) {
    struct planned_test *planned = launch->planned;
    const struct kernel_test *test = &planned->test;
    if (test->reference)
        check_digests(run, launch, attempt);
    if (!planned->launched)
        run->report.cases += test->reference ? planned->cases : 1;
    planned->launched = true;
    run->report.results_checked += planned->results * launch->args.blocks;
    if (test->rate && attempt == 0)
        probe_run_measure(run, test->rate, RATE_OPERATIONS,
                          test->operations * volume(test->block) * launch->args.blocks,
                          launch->seconds);
    return run->report.result != RESULT_FAIL;
}

static bool needs_launch(const struct probe_run *run, const struct planned_test *planned) {
    if (!planned->launched || planned->test.reach == REACH_ANY_UNIT)
        return !planned->launched;
    // Retry only for units that discover_units() found: the others never take work.
    const struct unit_log *unit_log = run->unit_log;
    return !unit_log->stop_retrying &&
           unit_log_has_valid_ids(unit_log, run->device->traits.units) &&
           unit_set_count(&planned->covered) < unit_set_count(&unit_log->seen);
}

// Runs, checks and empties `batch`. Returns false on a wrong result or a device error.
static bool run_batch(struct probe_run *run, struct batch *batch, uint32_t attempt) {
    bool right = batch->count == 0 || batch_run(batch);
    if (attempt == 0)
        run->first_seconds += batch->seconds;
    for (size_t i = 0; i < batch->count && right; i++)
        right = check_launch(run, &batch->launches[i], attempt);
    *batch = (struct batch){.device = run->device};
    return right && !run->device->failed;
}

// Launches each test of `plan` that has not run yet, or has not reached every unit.
static bool run_attempt(struct probe_run *run, struct plan *plan, uint32_t attempt) {
    struct batch batch = {.device = run->device};
    for (size_t i = 0; i < plan->count; i++)
        while (needs_launch(run, &plan->tests[i]) && !batch_add(&batch, &plan->tests[i], attempt))
            if (!run_batch(run, &batch, attempt))
                return false;
    return run_batch(run, &batch, attempt);
}

static bool run_census(struct probe_run *run, uint32_t attempt) {
    const struct device_traits *traits = &run->device->traits;
    struct planned_test census = {.test = {.kernel = census_kernel,
                                           .block = along_x(4 * traits->warp_size),
                                           .grid = along_x(2 * traits->units)}};
    struct batch batch = {.device = run->device};
    if (!batch_add(&batch, &census, attempt) || !batch_run(&batch))
        return false;
    note_where_blocks_ran(run, &batch.launches[0]);
    return true;
}

bool probe_run_trivial_kernel(struct probe_run *run) {
    return run_census(run, 1);
}

// Finds the units that take work at all, with a kernel that costs next to nothing.
static bool discover_units(struct probe_run *run) {
    for (uint32_t attempt = 1; attempt < ATTEMPTS; attempt++) {
        if ((uint32_t)unit_set_count(&run->unit_log->seen) >= run->device->traits.units)
            break;
        if (!run_census(run, attempt))
            return false;
    }
    run->unit_log->discovery_done = true;
    return true;
}

bool probe_run_plan(struct probe_run *run, struct plan *plan) {
    expect_plan(plan);
    if (run->request->selftest && (run->unit_log->discovery_done || discover_units(run)))
        injection_add(plan, run->unit_log, &run->report);
    run->first_seconds = 0;
    bool right =
        run_attempt(run, plan, 0) && (run->unit_log->discovery_done || discover_units(run));
    for (uint32_t attempt = 1; attempt < ATTEMPTS && right; attempt++)
        right = run_attempt(run, plan, attempt);

    for (size_t i = 0; i < plan->count; i++)
        if (plan->tests[i].launched && plan->tests[i].test.reach != REACH_ANY_UNIT)
            unit_set_intersect(&run->covered, &plan->tests[i].covered);
    // A job's other streams may hold units. Once one test has missed a unit for good, retries of
    // the others would only delay the job.
    for (size_t i = 0; i < plan->count && right && run->device->in_job; i++)
        run->unit_log->stop_retrying |= needs_launch(run, &plan->tests[i]);
    return right;
}
