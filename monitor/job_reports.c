#include "monitor/job_reports.h"

#include <string.h>

#include "monitor/schedule/schedule.h"

// A job's report can trigger an early inspection of the GPUs, but no sooner than this after the
// last one.
#define INSPECTION_GAP (2 * SECOND)

static void refuse(struct job_reports *reports, enum report_refusal why, int64_t user) {
    reports->node->reports_refused[why]++;
    reports->on_refused(reports->context, why, user);
}

// Whether a job's report is about this GPU. The UUID decides if both sides have one, since a job in
// a virtual machine may see another address. Partitions that share a UUID are told apart by
// address.
static bool report_names_gpu(const struct node *node, const struct job_report *report,
                             const struct gpu *gpu) {
    const struct gpu_identity *identity = &gpu->identity;
    const bool same_address =
        strcmp(report->gpu, report->partition_unknown ? identity->card : identity->id) == 0;
    if (!gpu_is_watched(node, gpu))
        return false;
    if (!*report->uuid || !*identity->uuid)
        return same_address;
    int32_t with_uuid = 0;
    FOR_EACH_GPU (other, node)
        with_uuid += !other->presence.retired && strcmp(other->identity.uuid, report->uuid) == 0;
    if (report->partition_unknown && with_uuid > 0 && same_address)
        return true;
    return strcmp(identity->uuid, report->uuid) == 0 && (same_address || with_uuid == 1);
}

// Whether the last inspection saw all of the GPU's processes, and none was this user's.
static bool has_only_other_users(const struct node *node, const struct gpu *gpu, int64_t user) {
    const struct gpu_users *users = &gpu->presence.users;
    // The list of users is out of date, and is not trusted, while inspections are paused, stopping
    // or stuck.
    return users->count > 0 && !gpu_users_have(users, user) && !node->pause.active &&
           !node->stopping && !node->inspections[gpu->identity.platform].stuck;
}

// Returns the table's entry for this user and GPU. If there is none, reuses the entry that has been
// idle longest.
static struct report_sender *find_sender(struct report_sender senders[MAX_REPORT_SENDERS],
                                         const char *gpu, int64_t user) {
    struct report_sender *quietest = senders;
    for (struct report_sender *each = senders; each < senders + MAX_REPORT_SENDERS; each++) {
        if (each->user == user && strcmp(each->gpu, gpu) == 0)
            return each;
        if (each->refilled_at < quietest->refilled_at)
            quietest = each;
    }
    *quietest = (struct report_sender){.user = user};
    TEXT_SET(quietest->gpu, gpu);
    return quietest;
}

// Limits the sender's rate of reports with a token bucket, and returns false if it is empty.
// `refilled_at` is the time at which the bucket will be full again.
static bool take_token(struct report_sender *sender, bool is_wrong, struct moment now) {
    const int64_t interval = is_wrong ? WRONG_INTERVAL : PASS_INTERVAL;
    const int64_t refilled_at = max64(sender->refilled_at, now.steady) + interval;
    if (refilled_at - now.steady > interval * (is_wrong ? WRONG_BURST : PASS_BURST))
        return false;
    sender->refilled_at = refilled_at;
    return true;
}

static void inspect_soon(struct node *node, const struct gpu *gpu, struct moment now) {
    const struct inspections *inspections = &node->inspections[gpu->identity.platform];
    const int64_t last = inspections->running ? now.steady : inspections->ended_at;
    schedule_inspect_by(node, gpu->identity.platform, last + INSPECTION_GAP);
}

// Adds a job's report to the GPU's record. Returns whether it reported a wrong result.
static bool accept_report(struct job_reports *reports, struct gpu *gpu,
                          struct received_report received, struct moment now) {
    struct job_report *report = &received.report;
    const bool saw_part_of_gpu = report->partition_unknown ||
                                 (report->units != UNKNOWN && report->units < gpu->identity.units);
    if (report->result == JOB_PASS && saw_part_of_gpu)
        report->result = JOB_PARTIAL;
    struct finding *finding =
        job_checks_add(&gpu->health.job_checks, &gpu->health.findings, &received);
    reports->node->last_change = now;
    if (finding) {
        recent_job_blame(&gpu->recent_job, finding, now);
        // After a wrong result the job has probably ended. Look soon, so that we can repeat its
        // check once the GPU is free.
        inspect_soon(reports->node, gpu, now);
    }
    reports->on_accepted(reports->context, gpu, &received);
    return finding;
}

// Keeps a report from a user who was not seen on the GPU until the next inspection, which decides
// whether to accept it. The user's job may have started after the last inspection.
static void wait_for_inspection(struct node *node, const struct gpu *gpu,
                                struct report_sender *sender,
                                const struct received_report *received) {
    const int64_t earlier_checks = sender->awaited_inspection ? sender->waiting.report.checks : 0;
    if (!sender->awaited_inspection || received->report.result != JOB_PARTIAL)
        sender->waiting = *received;
    sender->waiting.report.checks =
        (int32_t)min64(earlier_checks + received->report.checks, INT32_MAX);
    if (!sender->awaited_inspection)
        sender->awaited_inspection = node->inspections[gpu->identity.platform].begun + 1;
    inspect_soon(node, gpu, received->at);
}

static bool receive_for_gpu(struct job_reports *reports, struct gpu *gpu,
                            const struct received_report *received) {
    const bool is_wrong = received->report.result == JOB_WRONG;
    struct report_sender *sender = find_sender(is_wrong ? reports->wrong_results : reports->passes,
                                               gpu->identity.id, received->user);
    if (!take_token(sender, is_wrong, received->at)) {
        refuse(reports, REFUSAL_TOO_FREQUENT, received->user);
        return false;
    }
    if (!has_only_other_users(reports->node, gpu, received->user))
        return accept_report(reports, gpu, *received, received->at);
    wait_for_inspection(reports->node, gpu, sender, received);
    return true;
}

bool job_reports_receive(struct job_reports *reports, const char *datagram, size_t length,
                         int64_t user, struct moment now) {
    struct received_report received = {.user = user, .at = now};
    if (length > MAX_JOB_REPORT_BYTES || job_report_parse(datagram, length, &received.report) < 0) {
        refuse(reports, length > MAX_JOB_REPORT_BYTES ? REFUSAL_TOO_LARGE : REFUSAL_MALFORMED,
               user);
        return false;
    }
    bool found = false, changed = false;
    FOR_EACH_GPU (gpu, reports->node)
        if (report_names_gpu(reports->node, &received.report, gpu)) {
            found = true;
            changed |= receive_for_gpu(reports, gpu, &received);
        }
    if (!found)
        refuse(reports, REFUSAL_UNKNOWN_GPU, user);
    return changed;
}

static struct gpu *find_waiting_reports_gpu(const struct node *node,
                                            const struct report_sender *sender) {
    FOR_EACH_GPU (gpu, node)
        if (strcmp(gpu->identity.id, sender->gpu) == 0 &&
            report_names_gpu(node, &sender->waiting.report, gpu))
            return gpu;
    return NULL;
}

static bool decide_waiting_report(struct job_reports *reports, struct report_sender *sender,
                                  struct moment now) {
    const struct node *node = reports->node;
    if (!sender->awaited_inspection)
        return false;
    struct gpu *gpu = find_waiting_reports_gpu(node, sender);
    const bool is_stranger = gpu && has_only_other_users(node, gpu, sender->user);
    if (is_stranger && node->inspections[gpu->identity.platform].ended < sender->awaited_inspection)
        return false;
    sender->awaited_inspection = 0;
    if (gpu && !is_stranger)
        return accept_report(reports, gpu, sender->waiting, now);
    refuse(reports, gpu ? REFUSAL_OTHER_USER : REFUSAL_UNKNOWN_GPU, sender->user);
    return false;
}

bool job_reports_advance(struct job_reports *reports, struct moment now) {
    bool changed = false;
    for (int32_t i = 0; i < MAX_REPORT_SENDERS; i++) {
        changed |= decide_waiting_report(reports, &reports->passes[i], now);
        changed |= decide_waiting_report(reports, &reports->wrong_results[i], now);
    }
    return changed;
}
