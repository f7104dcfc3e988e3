#include "monitor/evaluate.h"

#include <inttypes.h>

#include "monitor/ranking.h"
#include "monitor/schedule/skip_reasons.h"

// A failure waits this long for the disk before it is announced anyway.
#define SAVE_PATIENCE SECOND

static bool adopt(struct verdict *verdict, const struct verdict *other) {
    *verdict = *other;
    return true;
}

static bool find_needed_retest(const struct node *node, const struct gpu *gpu,
                               struct verdict *verdict) {
    if (!gpu->health.findings.needs_retest)
        return false;
    struct verdict why = gpu->schedule.skip_reason;
    if (gpu->schedule.phase != PHASE_IDLE)
        verdict_set(&why, REASON_OK, ACTION_NONE, "a round is running");
    else if (!find_skip_reason(node, gpu, &why) && why.reason == REASON_OK)
        verdict_set(&why, REASON_OK, ACTION_NONE, "that is about to run");

    const enum finding_kind kind = worst_kind(gpu->health.findings.needs_retest);
    const struct replay owed = health_next_retest(&gpu->health);
    char seed[40] = "";
    if (owed.seed != UNKNOWN)
        TEXT_FORMAT(seed, " with seed %" PRId64, owed.seed);
    return verdict_set(verdict, failure_reason(kind), why.action,
                       "it owes a %s round%s, now that %s is closed; %s",
                       name_of(&level_names, (int)owed.level), seed,
                       name_of(&finding_kind_names, (int)kind), why.message);
}

static bool find_unknown(const struct node *node, const struct gpu *gpu, struct moment now,
                         struct verdict *verdict) {
    const struct schedule_state *schedule = &gpu->schedule;
    const enum reason skip_reason = schedule->skip_reason.reason;
    const char *suspicion = gpu_unconfirmed_failure(gpu);
    if (suspicion)
        return verdict_set(verdict, REASON_UNCONFIRMED, ACTION_NONE, "checking again: %s",
                           suspicion);
    if (node->pause.active || gpu->worker.stuck)
        return false;
    if (find_host_problem(node, gpu, verdict))
        return true;
    if (skip_reason == REASON_UNSUPPORTED || skip_reason == REASON_PERMISSION_DENIED ||
        skip_reason == REASON_STALE)
        return adopt(verdict, &schedule->skip_reason);
    if (now.steady >= schedule->stale_at)
        return verdict_set(verdict, REASON_STALE, ACTION_CHECK_SOFTWARE,
                           "no round has ended or been skipped for three intervals%s%s",
                           skip_reason == REASON_INCOMPLETE ? ": " : "",
                           skip_reason == REASON_INCOMPLETE ? schedule->skip_reason.message : "");
    if (!schedule->probed_or_skipped &&
        (schedule->stale_at_restore || !gpu_has_pass(node, gpu, now)))
        return verdict_set(verdict, REASON_STARTING, ACTION_NONE, "its first round has not ended");
    if (skip_reason == REASON_INCOMPLETE && !gpu_has_pass(node, gpu, now))
        return adopt(verdict, &schedule->skip_reason);
    return now.steady >= schedule_request_deadline(schedule, node->policy.request_timeout) &&
           verdict_set(verdict, REASON_INCOMPLETE, ACTION_NONE,
                       "the round that was asked for has not ended");
}

static bool find_excuse(const struct node *node, const struct gpu *gpu, struct verdict *verdict) {
    const struct presence *presence = &gpu->presence;
    if (find_pause(node, verdict))
        return true;
    if (gpu_may_be_hung(gpu) && presence->access == ACCESS_BUSY && presence->owner_unseen)
        return verdict_set(verdict, REASON_BUSY, ACTION_NONE,
                           "its last round hung, and it is busy with no owner in sight; if no job "
                           "has it, reset it");
    return find_busy_reason(node, gpu, verdict) ||
           (gpu->schedule.skip_reason.reason == REASON_BUSY &&
            adopt(verdict, &gpu->schedule.skip_reason));
}

static struct verdict judge_gpu(const struct node *node, const struct gpu *gpu, struct moment now) {
    struct verdict found, verdict;
    findings_verdict(&gpu->health.findings, node->settings.ignore, &found);
    if (reason_state(found.reason) == STATE_FAILED)
        return found;
    if (find_needed_retest(node, gpu, &verdict) || find_unknown(node, gpu, now, &verdict))
        return verdict;
    if (found.reason != REASON_OK)
        return found;
    if (gpu_has_pass(node, gpu, now))
        verdict_set(&verdict, REASON_OK, ACTION_NONE, "its last round passed");
    else if (!find_excuse(node, gpu, &verdict))
        verdict_set(&verdict, REASON_STALE, ACTION_CHECK_SOFTWARE,
                    "it has no pass within probes.max_age");
    return verdict;
}

static bool judge_empty_node(const struct node *node, struct verdict *verdict) {
    if (find_pause(node, verdict))
        return true;
    if (!node_is_inspected(node))
        return verdict_set(verdict, REASON_STARTING, ACTION_NONE, "looking for GPUs");
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        const struct driver_info *driver = &node->drivers[platform].info;
        if (node->settings.platforms[platform] && driver->status == DRIVER_UNAVAILABLE)
            return verdict_set(verdict, REASON_DRIVER_UNAVAILABLE, ACTION_CHECK_SOFTWARE, "%s",
                               driver->message);
    }
    return verdict_set(verdict, REASON_NO_GPUS, ACTION_CHECK_SOFTWARE, "%s",
                       node->cards_found > 0 ? "gpus.exclude leaves no GPU to probe"
                                             : "no GPU was found; `gpuvet doctor` may say why");
}

static void sum_up_gpus(const struct node *node, const struct gpu *worst, struct verdict *verdict) {
    const struct verdict *its = &worst->published.verdict;
    struct tally alike = {0};
    FOR_EACH_GPU (gpu, node) {
        const struct verdict *other = &gpu->published.verdict;
        if (gpu_is_watched(node, gpu) && reason_state(other->reason) == reason_state(its->reason))
            tally_add(&alike, other->reason, other->action);
    }
    if (its->reason == REASON_OK) {
        verdict_set(verdict, REASON_OK, ACTION_NONE, "%d GPU%s passed%s", alike.count,
                    alike.count > 1 ? "s" : "", node->pause.active ? "; probing is paused" : "");
        return;
    }
    char others[32] = "", causes[MESSAGE_SIZE];
    if (alike.count > 1)
        TEXT_FORMAT(others, " (and %d more)", alike.count - 1);
    FOR_EACH_FINDING (finding, &node->findings) {
        const struct verdict own = finding_verdict(finding, node->settings.ignore);
        if (reason_state(own.reason) == reason_state(its->reason))
            tally_add(&alike, own.reason, own.action);
    }
    tally_describe(&alike, causes);
    verdict_set(verdict, its->reason, alike.action, "%s%s: %.*s%s", worst->identity.id, others,
                *causes ? MESSAGE_SIZE / 2 : MESSAGE_SIZE, its->message, causes);
}

// Returns whether the verdict is the node's own, and not that of its worst GPU.
static bool judge_node(const struct node *node, struct verdict *verdict) {
    struct ranking ranking;
    ranking_init(&ranking, node);
    const struct gpu *worst = ranking.count > 0 ? ranking.gpus[0] : NULL;
    if (worst)
        sum_up_gpus(node, worst, verdict);
    else
        judge_empty_node(node, verdict);

    struct verdict own;
    findings_verdict(&node->findings, node->settings.ignore, &own);
    if (reason_state(own.reason) < reason_state(verdict->reason))
        return adopt(verdict, &own);
    return !worst;
}

static void review_node_findings(struct node *node, struct moment now) {
    struct findings *findings = &node->findings;
    const int32_t expected = node->settings.expected;
    if (*node->missing_hardware)
        findings_open(findings, FINDING_MISSING, now, "%s", node->missing_hardware);
    else if (node->cards_found != UNKNOWN && node->cards_found < expected)
        findings_open(findings, FINDING_MISSING, now,
                      "found %d of the %d GPUs that gpus.expected asks for", node->cards_found,
                      expected);
    else if (node->cards_found != UNKNOWN || expected == 0)
        findings_close(findings, FINDING_MISSING, CLOSE_RETURN);
    findings_escalate(findings, node->settings.fail_on);

    // Only its GPUs can pass a round. For a shortfall, those that turned up owe one already.
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_watched(node, gpu))
            findings_require_retest(&gpu->health.findings,
                                    findings->needs_retest & ~KIND_BIT(FINDING_MISSING));
    findings_end_retest(findings, findings->needs_retest);
}

static void review_findings(const struct node *node, struct gpu *gpu, struct moment now) {
    const struct retries *retries = &gpu->schedule.retries;
    const struct worker *worker = &gpu->worker;
    if (worker->stuck && !worker->advisory)
        health_note_stuck_worker(&gpu->health, worker->pid, now);
    const enum retrying retrying = schedule_is_retrying(&gpu->schedule)             ? RETRYING_NOW
                                   : retries->left > 0 || retries->wants_full_round ? RETRYING_LATER
                                                                                    : RETRYING_OVER;
    health_review(&gpu->health, retrying, worker->stuck && worker->advisory ? worker->pid : UNKNOWN,
                  gpu_is_watched(node, gpu) ? node->settings.fail_on : 0, now);
}

// Nobody may hear of a failure that a crash could still lose.
static bool awaits_disk(const struct node *node, struct gpu *gpu, struct moment now) {
    struct published_verdict *published = &gpu->published;
    struct findings *findings = &gpu->health.findings;
    if (findings->unsaved && node->storing) {
        published->unsaved_revision = node->revision;
        published->unsaved_until = published->unsaved_until ?: now.steady + SAVE_PATIENCE;
    }
    findings->unsaved = false;
    if (now.steady >= published->unsaved_until)
        published->unsaved_until = 0;
    return published->unsaved_until;
}

static void announce_verdict(const struct node *node, const struct gpu *gpu,
                             const struct verdict *verdict) {
    if (node->observer.verdict)
        node->observer.verdict(node->observer.context, gpu, verdict);
}

struct audience {
    const struct node_observer *observer;
    const struct gpu *gpu;
};

static void announce_finding(void *context, const struct finding *finding) {
    const struct audience *audience = context;
    if (audience->observer->finding)
        audience->observer->finding(audience->observer->context, audience->gpu, finding);
}

static void review_gpu(const struct node *node, struct gpu *gpu, struct moment now) {
    struct published_verdict *published = &gpu->published;
    review_findings(node, gpu, now);
    const bool waits = awaits_disk(node, gpu, now);
    if (!gpu_is_watched(node, gpu))
        return;
    const enum reason before = published->verdict.reason;
    if (!waits)
        published->verdict = judge_gpu(node, gpu, now);
    else if (reason_state(before) > STATE_UNKNOWN || !*published->verdict.message)
        verdict_set(&published->verdict, REASON_UNCONFIRMED, ACTION_NONE,
                    "a failure is being stored");
    if (published->verdict.reason == before)
        return;
    published->since = now.wall;
    if (!waits)
        announce_verdict(node, gpu, &published->verdict);
}

void evaluate_node(struct node *node, struct moment now) {
    node->revision++;
    review_node_findings(node, now);
    FOR_EACH_GPU (gpu, node)
        review_gpu(node, gpu, now);

    const enum reason before = node->verdict.reason;
    const bool was_own = node->verdict_is_own && before != REASON_STARTING;
    node->verdict_is_own = judge_node(node, &node->verdict);
    if ((node->verdict_is_own || was_own) && node->verdict.reason != before &&
        node->verdict.reason != REASON_STARTING)
        announce_verdict(node, NULL, &node->verdict);

    findings_announce(&node->findings, true, announce_finding,
                      &(struct audience){&node->observer, NULL});
    FOR_EACH_GPU (gpu, node)
        if (!gpu->published.unsaved_until)
            findings_announce(&gpu->health.findings, gpu_is_watched(node, gpu), announce_finding,
                              &(struct audience){&node->observer, gpu});
}

void evaluate_mark_saved(struct node *node, int64_t revision) {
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
