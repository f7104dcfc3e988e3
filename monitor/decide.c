#include "monitor/decide.h"

#include <inttypes.h>

#include "monitor/phrase.h"
#include "monitor/ranking.h"
#include "monitor/schedule/skip_reasons.h"

// Copies the verdict. Always returns true, so that it can end a chain of conditions.
static bool verdict_copy(struct verdict *verdict, const struct verdict *other) {
    *verdict = *other;
    return true;
}

// Describes in `text` the test round that a failed GPU must pass to return to service, and in `why`
// whether that round is running or what delays it.
static void describe_retest_round(const struct node *node, const struct gpu *gpu,
                                  const struct retest *retest, char text[MESSAGE_SIZE],
                                  struct verdict *why) {
    text_format(text, MESSAGE_SIZE, "a %s round", name_of(&level_names, (int)retest->level));
    if (retest->seed != UNKNOWN)
        text_append(text, MESSAGE_SIZE, " with seed %" PRId64, retest->seed);
    *why = gpu->schedule.skip_reason;
    if (gpu->schedule.phase != PHASE_IDLE)
        verdict_set(why, REASON_OK, ACTION_NONE, "a round is running");
    else if (!find_skip_reason(node, gpu, WORK_ALONE, why) && why->reason == REASON_OK)
        verdict_set(why, REASON_OK, ACTION_NONE, "that round is starting");
}

// If the GPU has failed before and must still pass a test to return to service, fills `verdict` and
// returns true.

static bool find_needed_retest(const struct node *node, const struct gpu *gpu,
                               struct verdict *verdict) {
    const struct health_record *health = &gpu->health;
    if (!health->findings.needs_retest)
        return false;
    struct retest retest;
    struct verdict why = {.message = "run it with --record"};
    char work[MESSAGE_SIZE];
    if (retests_next_round(&health->retests, &health->findings, &retest))
        describe_retest_round(node, gpu, &retest, work, &why);
    else if (retests_find_burn(&health->retests, &retest))
        TEXT_FORMAT(work, "a burn of %s%s%s%s", phrase_duration(retest.burn_seconds).text,
                    retest.comparison == COMPARED_WITH_RECORD  ? " with --expect"
                    : retest.comparison == COMPARED_WITH_PEERS ? " beside its peers"
                                                               : "",
                    *retest.peer ? " that tries its link with " : "", retest.peer);
    else
        TEXT_SET(work, "a retest");
    const enum finding_kind kind = worst_kind(health->findings.needs_retest);
    return verdict_set(verdict, failure_reason(kind), why.action,
                       "%s is closed, but the GPU stays out of service until it passes %s; %s",
                       name_of(&finding_kind_names, (int)kind), work, why.message);
}

// If the stored verdicts were lost, fills `verdict` and returns true. Passing now does not make a
// GPU healthy then, since it may have failed earlier by a fault that seldom shows.
static bool find_lost_verdicts(const struct node *node, struct verdict *verdict) {
    return *node->lost_verdicts &&
           verdict_set(verdict, REASON_VERDICTS_LOST, ACTION_CHECK_SOFTWARE,
                       "earlier verdicts could not be read, so a failure may be unknown");
}

// If the GPU's health is unknown, because a test that was due has given no result, fills `verdict`
// and returns true.
static bool find_unknown_reason(const struct node *node, const struct gpu *gpu, struct moment now,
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
        return verdict_copy(verdict, &schedule->skip_reason);
    if (now.steady >= schedule->stale_at)
        return verdict_set(verdict, REASON_STALE, ACTION_CHECK_SOFTWARE,
                           "no round has ended or been skipped for three intervals%s%s",
                           skip_reason == REASON_INCOMPLETE ? ": " : "",
                           skip_reason == REASON_INCOMPLETE ? schedule->skip_reason.message : "");
    if (!schedule->probed_or_skipped &&
        (schedule->stale_at_restore || !gpu_has_pass(node, gpu, now)))
        return verdict_set(verdict, REASON_STARTING, ACTION_NONE, "its first round has not ended");
    if (skip_reason == REASON_INCOMPLETE && !gpu_has_pass(node, gpu, now))
        return verdict_copy(verdict, &schedule->skip_reason);
    return now.steady >= schedule_request_deadline(schedule, node->policy.request_timeout) &&
           verdict_set(verdict, REASON_INCOMPLETE, ACTION_NONE,
                       "the round that was asked for has not ended");
}

// If a pause or a job explains why the GPU has not passed a test recently, fills `verdict` and
// returns true.
static bool find_untested_reason(const struct node *node, const struct gpu *gpu,
                                 struct verdict *verdict) {
    const struct presence *presence = &gpu->presence;
    if (find_pause(node, verdict))
        return true;
    if (gpu_may_be_hung(gpu) && presence->access == ACCESS_BUSY && presence->owner_unseen)
        return verdict_set(verdict, REASON_BUSY, ACTION_NONE,
                           "its last round hung, and it is busy with no visible process; if no job "
                           "has it, reset it");
    return find_busy_reason(node, gpu, verdict) ||
           (gpu->schedule.skip_reason.reason == REASON_BUSY &&
            verdict_copy(verdict, &gpu->schedule.skip_reason));
}

struct verdict decide_gpu_verdict(const struct node *node, const struct gpu *gpu,
                                  struct moment now) {
    struct verdict found, verdict;
    findings_verdict(&gpu->health.findings, node->settings.ignore, &found);
    if (reason_state(found.reason) == STATE_FAILED)
        return found;
    if (find_needed_retest(node, gpu, &verdict) || find_lost_verdicts(node, &verdict) ||
        find_unknown_reason(node, gpu, now, &verdict))
        return verdict;
    if (found.reason != REASON_OK)
        return found;
    if (gpu_has_pass(node, gpu, now))
        verdict_set(&verdict, REASON_OK, ACTION_NONE, "its last round passed");
    else if (!find_untested_reason(node, gpu, &verdict))
        verdict_set(&verdict, REASON_STALE, ACTION_CHECK_SOFTWARE,
                    "it has no pass within probes.max_age");
    return verdict;
}

static bool decide_empty_node_verdict(const struct node *node, struct verdict *verdict) {
    if (find_lost_verdicts(node, verdict) || find_pause(node, verdict))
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

// Makes the node's verdict from that of its worst GPU, and adds how many other GPUs and problems of
// the node are in the same state.
static void summarise_gpus(const struct node *node, const struct gpu *worst,
                           struct verdict *verdict) {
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

bool decide_excluded_failure(const struct node *node, const struct gpu *gpu,
                             struct verdict *verdict) {
    const struct findings *findings = &gpu->health.findings;
    if (gpu->presence.retired || gpu_is_watched(node, gpu) ||
        !gpu_matches_names(&node->policy.gpus, gpu))
        return false;
    if (findings_failures(findings))
        return findings_verdict(findings, node->settings.ignore, verdict);
    return findings->needs_retest &&
           verdict_set(verdict, failure_reason(worst_kind(findings->needs_retest)), ACTION_NONE,
                       "it has not passed its retest");
}

bool decide_node_verdict(const struct node *node, struct verdict *verdict) {
    struct ranking ranking;
    ranking_init(&ranking, node);
    const struct gpu *worst = ranking.count > 0 ? ranking.gpus[0] : NULL;
    if (worst)
        summarise_gpus(node, worst, verdict);
    else
        decide_empty_node_verdict(node, verdict);

    struct verdict own;
    FOR_EACH_GPU (gpu, node)
        if (decide_excluded_failure(node, gpu, &own))
            TEXT_APPEND(verdict->message, "; %s is excluded, and has failed", gpu->identity.id);
    findings_verdict(&node->findings, node->settings.ignore, &own);
    if (reason_state(own.reason) < reason_state(verdict->reason))
        return verdict_copy(verdict, &own);
    return !worst;
}
