#include "probes/harness/round.h"

#include "probes/probe.h"

static const struct probe *const probes[] = {
#define X(name) &name##_probe,
    PROBE_LIST(X)
#undef X
};

void round_plan(const struct probe_request *request, const struct device *device, enum probe_id id,
                struct plan *plan) {
    *plan = plan_for(request, device);
    if (probes[id]->cooperative && !device->traits.cooperative)
        plan->unsupported = "this GPU has no cooperative launch";
    else if (probes[id]->plan)
        probes[id]->plan(plan);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names for the ends of a section
extern kernel_address *const __start_declared_kernels[], *const __stop_declared_kernels[];

bool round_load_kernels(struct device *device) {
    for (kernel_address *const *kernel = __start_declared_kernels; kernel < __stop_declared_kernels;
         kernel++)
        if (!device_load(device, (*kernel)(), 0))
            return false;
    return true;
}

probe_set round_cooperative_probes(void) {
    probe_set cooperative = 0;
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        cooperative |= probes[id]->cooperative ? PROBE_BIT(id) : 0;
    return cooperative;
}

void round_begin(struct round_context *round, const struct probe_request *request) {
    round->request = request;
    record_init(&measurements_record, &round->measurements);
    round->unit_log = (struct unit_log){0};
    unit_set_fill(&round->unit_log.covered);
}

static void set_result(struct probe_report *report, enum probe_result result, const char *why) {
    report->result = result;
    TEXT_SET(report->message, why);
}

// Reports the probe as unsupported and clears the error: a call that the runtime refuses says
// nothing about the GPU or the next probe. But a GPU that has run kernels in this round, and now
// takes none at all, has broken down.
static void report_refusal(struct probe_run *run) {
    struct device *device = run->device;
    set_result(&run->report, RESULT_UNSUPPORTED, device->failure.message);
    device->failed = false;
    if (!run->unit_log->discovery_done || probe_run_trivial_kernel(run))
        return;
    if (device->failure.ending == ENDING_UNSUPPORTED)
        device->failure.ending = ENDING_DRIVER_ERROR;
    set_result(&run->report,
               device->failure.ending == ENDING_OUT_OF_MEMORY ? RESULT_SKIPPED : RESULT_ERROR,
               device->failure.message);
}

static void note_coverage(struct round_context *round, struct probe_run *run) {
    unit_set_intersect(&run->covered, &round->unit_log.seen);
    if (unit_log_has_valid_ids(&round->unit_log, round->device.traits.units))
        run->report.units_covered = unit_set_count(&run->covered);
    unit_set_intersect(&round->unit_log.covered, &run->covered);
}

static void run_plan(struct round_context *round, const struct probe *probe, struct plan *plan,
                     struct probe_run *run) {
    struct device *device = &round->device;
    const double started = host_seconds() - plan->seconds, gpu_before = device->gpu_seconds;
    run->report.result = RESULT_PASS;
    run->report.units_wrong = 0;
    run->report.results_checked = 0;
    unit_set_fill(&run->covered);
    bool going = probe_run_plan(run, plan);
    // Go on to the second injected fault only if the first was caught, so that it cannot hide a
    // miss.
    if (run->request->selftest && probe->run_injects_fault)
        going = probe_run_resume_selftest(run);
    if (going && probe->run)
        probe->run(run);
    run->report.seconds = host_seconds() - started;
    run->report.gpu_seconds = device->gpu_seconds - gpu_before;

    if (!device->failed || run->report.result == RESULT_FAIL)
        note_coverage(round, run);
    else if (device->failure.ending == ENDING_UNSUPPORTED)
        report_refusal(run);
    else if (device->failure.ending == ENDING_OUT_OF_MEMORY)
        set_result(&run->report, RESULT_SKIPPED, device->failure.message);
    else
        set_result(&run->report, RESULT_ERROR, device->failure.message);
}

struct probe_run round_begin_probe(struct round_context *round, enum probe_id id) {
    struct probe_run run = {.request = round->request,
                            .device = &round->device,
                            .unit_log = &round->unit_log,
                            .measurements = &round->measurements};
    record_init(&probe_report_record, &run.report);
    run.report.probe = round->device.probe = id;
    run.report.cases = 0;
    // In a job every probe counts as new: a false alarm there would end the job.
    round->device.unvalidated =
        (probes[id]->is_new || round->device.in_job) && !round->device.traits.platform.validated;
    device_note_step(&round->device, false);
    return run;
}

struct probe_report round_run_probe(struct round_context *round, enum probe_id id,
                                    struct plan *plan) {
    struct probe_run run = round_begin_probe(round, id);
    if (plan->unsupported)
        set_result(&run.report, RESULT_UNSUPPORTED, plan->unsupported);
    else if (probes[id]->cooperative && round->request->hive_busy)
        set_result(&run.report, RESULT_SKIPPED,
                   "a hang would reset a job on another GPU of the hive");
    else
        run_plan(round, probes[id], plan, &run);
    return run.report;
}
