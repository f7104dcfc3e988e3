#include "monitor/evaluate.h"

#include "monitor/changes.h"
#include "monitor/decide.h"
#include "monitor/workers/blame.h"

static const struct gpu_identity *find_displaced_card(const struct node *node) {
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_displaced(node, gpu))
            return &gpu->identity;
    return NULL;
}

static void update_node_findings(struct node *node, struct moment now) {
    struct findings *findings = &node->findings;
    const int32_t expected = node->settings.expected;
    const struct gpu_identity *displaced = find_displaced_card(node);
    if (*node->missing_hardware)
        findings_open(findings, FINDING_MISSING, now, "%s", node->missing_hardware);
    else if (displaced)
        findings_open(findings, FINDING_MISSING, now,
                      "the card %s%sthat was at %s is gone, and another of the node's cards now "
                      "has that address",
                      displaced->uuid, *displaced->uuid ? " " : "", displaced->card);
    else if (node->cards_found != UNKNOWN && node->cards_found < expected)
        findings_open(findings, FINDING_MISSING, now,
                      "found %d of the %d GPUs that gpus.expected asks for", node->cards_found,
                      expected);
    else if (node->cards_found != UNKNOWN || expected == 0)
        findings_close(findings, FINDING_MISSING, CLOSE_RETURN);
    findings_escalate(findings, node->settings.fail_on);

    // When a failure of the whole node ends, every GPU must pass a test before it returns to
    // service. Missing cards are the exception: only those that came back need one, and they are
    // marked already.
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_watched(node, gpu))
            findings_require_retest(&gpu->health.findings,
                                    findings->needs_retest & ~KIND_BIT(FINDING_MISSING));
    findings_end_retest(findings, findings->needs_retest);
}

static void update_gpu_findings(const struct node *node, struct gpu *gpu, struct moment now) {
    const struct retries *retries = &gpu->schedule.retries;
    const struct worker *worker = &gpu->worker;
    if (worker->stuck && !worker->advisory)
        health_note_stuck_worker(&gpu->health, worker->pid, now);
    const enum retrying retrying = gpu_is_retrying(gpu)                             ? RETRYING_NOW
                                   : retries->left > 0 || retries->wants_full_round ? RETRYING_LATER
                                                                                    : RETRYING_OVER;
    health_update_findings(&gpu->health, retrying,
                           worker->stuck && worker->advisory ? worker->pid : UNKNOWN,
                           gpu_is_watched(node, gpu) ? node->settings.fail_on : 0, now);
    blame_card_or_software(node, gpu);
    recent_job_update(&gpu->recent_job, &gpu->schedule.holds, &gpu->health.findings, now);
}

// Returns whether the GPU's new failure must wait to be saved before it is published. Otherwise a
// crash could lose a failure that clients have already seen.
static bool must_wait_for_save(const struct node *node, struct gpu *gpu, struct moment now) {
    struct published_verdict *published = &gpu->published;
    struct findings *findings = &gpu->health.findings;
    if (findings->unsaved && node->storing) {
        published->unsaved_revision = node->revision;
        published->unsaved_until = published->unsaved_until ?: now.steady + SAVE_TIMEOUT;
    }
    findings->unsaved = false;
    if (now.steady >= published->unsaved_until)
        published->unsaved_until = 0;
    return published->unsaved_until;
}

static void announce_verdict(struct node *node, const struct gpu *gpu,
                             const struct verdict *verdict, struct moment now) {
    changes_add_event(node, gpu, EVENT_STATE, verdict->message, now);
    if (node->observer.verdict)
        node->observer.verdict(node->observer.context, gpu, verdict);
}

struct finding_target {
    struct node *node;
    const struct gpu *gpu;
    struct moment now;
};

static void announce_finding(void *context, const struct finding *finding) {
    const struct finding_target *target = context;
    const struct node_observer *observer = &target->node->observer;
    changes_add_finding(target->node, target->gpu, finding, target->now);
    if (observer->finding)
        observer->finding(observer->context, target->gpu, finding);
}

static void evaluate_gpu(struct node *node, struct gpu *gpu, struct moment now) {
    struct published_verdict *published = &gpu->published;
    update_gpu_findings(node, gpu, now);
    const bool waits = must_wait_for_save(node, gpu, now);
    if (!gpu_is_watched(node, gpu))
        return;
    const enum reason before = published->verdict.reason;
    if (!waits)
        published->verdict = decide_gpu_verdict(node, gpu, now);
    else if (reason_state(before) > STATE_UNKNOWN || !*published->verdict.message)
        verdict_set(&published->verdict, REASON_UNCONFIRMED, ACTION_NONE,
                    "a failure is being stored");
    if (published->verdict.reason == before)
        return;
    published->since = now.wall;
    if (!waits)
        announce_verdict(node, gpu, &published->verdict, now);
}

void evaluate_node(struct node *node, struct moment now) {
    node->revision++;
    update_node_findings(node, now);
    FOR_EACH_GPU (gpu, node)
        evaluate_gpu(node, gpu, now);

    const enum reason before = node->verdict.reason;
    const bool was_own = node->verdict_is_own && before != REASON_STARTING;
    node->verdict_is_own = decide_node_verdict(node, &node->verdict);
    if ((node->verdict_is_own || was_own) && node->verdict.reason != before &&
        node->verdict.reason != REASON_STARTING)
        announce_verdict(node, NULL, &node->verdict, now);

    findings_announce(&node->findings, true, announce_finding,
                      &(struct finding_target){node, NULL, now});
    FOR_EACH_GPU (gpu, node) {
        if (gpu->published.unsaved_until)
            continue;
        changes_check_service(node, gpu, now);
        findings_announce(&gpu->health.findings, gpu_is_watched(node, gpu), announce_finding,
                          &(struct finding_target){node, gpu, now});
    }
    change_log_end_review(&node->changes, node->revision,
                          node->storing ? now.steady + SAVE_TIMEOUT : now.steady, now);
}

void evaluate_mark_saved(struct node *node, int64_t revision) {
    change_log_mark_saved(&node->changes, revision);
    FOR_EACH_GPU (gpu, node)
        if (gpu->published.unsaved_revision <= revision)
            gpu->published.unsaved_until = 0;
}

bool evaluate_awaits_disk(const struct node *node) {
    FOR_EACH_GPU (gpu, node)
        if (gpu->published.unsaved_until)
            return true;
    return false;
}
