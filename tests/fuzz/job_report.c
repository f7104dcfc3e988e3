#include "monitor/evaluate.h"
#include "monitor/job_reports.h"
#include "monitor/status.h"
#include "monitor/store/format.h"
#include "tests/fuzz/fuzz.h"

static void on_accepted(void *context, const struct gpu *gpu,
                        const struct received_report *received) {
    const struct job_report *report = &received->report;
    assert(report->checks > 0 && (report->result != JOB_WRONG || report->seed < SEED_LIMIT));
    assert_round_trip(&job_report_record, report);
    assert_clean(report->evidence.case_name);
    assert_clean(report->evidence.place);
    ++*(int *)context;
}

static void on_refused(void *context, enum report_refusal why, int64_t user) {
    ++*(int *)context;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct settings settings = {.platforms[PLATFORM_SIM] = true, .interval = MINUTE};
    static const struct gpu_identity identity = {"0000:01:00.0", "0000:01:00.0", .uuid = "GPU-1",
                                                 .platform = PLATFORM_SIM, .units = 4};
    const struct moment now = {DAY, HOUR};
    CLEANUP(node_freep) struct node *node = node_new(&settings, 0, now);
    const struct gpu *gpu = node_add_gpu(node, &identity, now);

    int outcomes = 0;
    static struct job_reports reports;
    reports = (struct job_reports){node, on_accepted, on_refused, &outcomes};
    job_reports_receive(&reports, (const char *)data, size, 1000, now);
    evaluate_node(node, now);
    assert(outcomes == 1 && !gpu->health.pass_counts && gpu->health.strikes.count == 0);
    assert(reason_state(node->verdict.reason) == STATE_UNKNOWN);

    // Nothing that a job sends may keep the status from being served, or the verdicts from loading.
    json_auto_t *status = status_to_json(node, now);
    CLEANUP(freep) char *stored = stored_format(node);
    CLEANUP(node_freep) struct node *restarted = node_new(&settings, 0, now);
    assert(status && stored && stored_restore(restarted, stored, now) == 0);
    return 0;
}
