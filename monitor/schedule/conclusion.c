#include "monitor/schedule/conclusion.h"

#include <string.h>

#include "monitor/inventory/inventory.h"
#include "monitor/schedule/skip_reasons.h"
#include "monitor/schedule/totals.h"
#include "monitor/workers/blame.h"

enum { ABORTS_BEFORE_BACKING_OFF = 2, MAX_BACK_OFF_DOUBLINGS = 3 };

// Whether to run another round at once, to confirm that the GPU is slow. The repeats are capped, in
// case another unit looks slow each time.
static bool should_repeat_for_speed(const struct node *node, const struct gpu *gpu) {
    return gpu->totals.rounds[OUTCOME_PASS] < node->policy.max_speed_repeats &&
           speed_is_undecided(&gpu->health.speed);
}

static int32_t find_peers(const struct node *node, const struct gpu *gpu,
                          const struct speed *peers[MAX_KNOWN_GPUS]) {
    int32_t count = 0;
    FOR_EACH_GPU (other, node)
        if (other != gpu && gpu_is_watched(node, other) &&
            gpus_are_alike(&other->identity, &gpu->identity))
            peers[count++] = &other->health.speed;
    return count;
}

static struct circumstances circumstances_of(const struct node *node, const struct gpu *gpu) {
    const double lanes = gpu->presence.telemetry.readings.pcie_max_width;
    struct circumstances found = {.slot_lanes =
                                      lanes >= 1 && lanes <= 32 ? (int32_t)lanes : UNKNOWN};
    FOR_EACH_GPU (other, node)
        if (other != gpu && !other->presence.retired && gpu_is_busy(other)) {
            found.job_on_node = true;
            found.job_on_card |= strcmp(other->identity.card, gpu->identity.card) == 0;
        }
    return found;
}

static void compare_speed(const struct node *node, struct gpu *gpu) {
    gpu->health.speed.circumstances = circumstances_of(node, gpu);
    const struct speed *peers[MAX_KNOWN_GPUS];
    speed_add_round(&gpu->health.speed, &gpu->identity, &gpu->round, peers,
                    find_peers(node, gpu, peers));
    if (node->policy.max_speed_repeats == 0)
        return;
    // GPUs that finished earlier had no peers to compare with, so compare them now.
    FOR_EACH_GPU (other, node)
        if (other != gpu && other->schedule.phase == PHASE_IDLE &&
            other->totals.rounds[OUTCOME_PASS] == 1 && other->health.pass_counts)
            other->schedule.due |=
                speed_recheck_cycles(&other->health.speed, &other->identity, gpu->round.plan.level,
                                     peers, find_peers(node, other, peers));
}

static void apply_pass(struct node *node, struct gpu *gpu, struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    health_note_pass(&gpu->health, now);
    if (gpu->presence.access == ACCESS_MISSING)
        health_invalidate_pass(&gpu->health);
    schedule->ticks_to_skip = 0;
    if (!gpu->round.plan.beside_job)
        compare_speed(node, gpu);
    if (gpu->round.plan.is_retry && schedule->retries.left > 0)
        schedule->retries.left--;
    else if (round_is_full_and_alone(&gpu->round))
        schedule->retries.wants_full_round = false;
    schedule->due = gpu_can_retry(node, gpu) || should_repeat_for_speed(node, gpu);
}

// Counts the round as a pass, provided that all required probes ran, although an advisory probe
// (one that cannot fail a GPU) went wrong. Otherwise records the round as incomplete.
static void ignore_advisory_strike(struct gpu *gpu, const struct strike *strike,
                                   struct moment now) {
    if (round_probes_with(&gpu->round, RESULT_PASS) && !round_probes_left_out(&gpu->round))
        health_note_pass(&gpu->health, now);
    else
        verdict_set(&gpu->schedule.skip_reason, REASON_INCOMPLETE, ACTION_CHECK_SOFTWARE, "%s",
                    strike->message);
}

// After a strike (a failed test round), starts, continues or ends the retries that check whether
// the fault recurs. An advisory strike, which cannot fail the GPU, never replaces the retries of a
// real one.
static void update_retries(const struct node *node, struct gpu *gpu, const struct strike *strike) {
    struct retries *retries = &gpu->schedule.retries;
    const struct round_plan *plan = &gpu->round.plan;
    if (health_has_failed_rounds(&gpu->health) || node->policy.max_retries == 0)
        *retries = (struct retries){0};
    else if (strike->advisory && retries->left > 0 && !retries->advisory)
        retries->left -= plan->is_retry;
    else if (strikes_count(&gpu->health.strikes, strike->advisory) < STRIKES_TO_FAIL)
        *retries = (struct retries){node->policy.max_retries,
                                    strike->level,
                                    strike->seed,
                                    strike->advisory,
                                    .beside_job = plan->beside_job && plan->level == LEVEL_QUICK,
                                    .wants_full_round =
                                        strike->kind == FINDING_WRONG_RESULT && !strike->advisory};
    else
        *retries = (struct retries){.wants_full_round = retries->wants_full_round &&
                                                        !round_is_full_and_alone(&gpu->round)};
    gpu->schedule.due = gpu_can_retry(node, gpu);
}

// Records why a round neither passed nor failed.
static void apply_unfinished_round(struct gpu *gpu) {
    const struct round *round = &gpu->round;
    enum reason reason = REASON_BUSY;
    if (round->ending == ENDING_MISSING)
        reason = REASON_MISSING;
    else if (round->ending == ENDING_UNSUPPORTED)
        reason = REASON_UNSUPPORTED;
    else if (round->ending == ENDING_PERMISSION_DENIED)
        reason = REASON_PERMISSION_DENIED;
    else if (round->ending == ENDING_HOST_ERROR)
        reason = REASON_INCOMPLETE;
    verdict_set(&gpu->schedule.skip_reason, reason,
                reason == REASON_BUSY ? ACTION_NONE : ACTION_CHECK_SOFTWARE, "%s", round->message);

    if (round->cause_unknown)
        health_note_unexplained_failure(&gpu->health, round->hung);
    else if (reason != REASON_BUSY && reason != REASON_INCOMPLETE)
        health_invalidate_pass(&gpu->health);
}

// Counts the finished round towards the tests that a failed GPU must pass to return to service. It
// does not count while an earlier bad round is still being retried.
static void count_as_retest(struct gpu *gpu) {
    struct schedule_state *schedule = &gpu->schedule;
    if (schedule->retries.left > 0 && !schedule->retries.advisory)
        return;
    char shortfall[MESSAGE_SIZE];
    struct health_record *health = &gpu->health;
    const struct retest_attempt attempt = {&gpu->identity, &gpu->round, &health->speed, NULL};
    if (retests_settle(&health->retests, &health->findings, &attempt, shortfall) ||
        !gpu->round.plan.is_retest) {
        schedule->due |= gpu_wants_retest_round(gpu) && !gpu->round.plan.beside_job;
        return;
    }
    schedule->ticks_to_skip = (int32_t)max64(schedule->ticks_to_skip, 1);
    if (*shortfall)
        verdict_set(&schedule->skip_reason, REASON_BUSY, ACTION_NONE, "%s", shortfall);
}

// Sets how many test intervals to wait before the next round. The wait doubles while rounds keep
// hanging or crashing, since each may harm the driver, and some probes can do so without failing
// the GPU.
static void update_back_off(struct schedule_state *schedule, bool aborted) {
    const int32_t most = ABORTS_BEFORE_BACKING_OFF + MAX_BACK_OFF_DOUBLINGS;
    schedule->aborts_in_a_row = aborted ? (int32_t)min64(schedule->aborts_in_a_row + 1, most) : 0;
    const int32_t doublings = schedule->aborts_in_a_row - ABORTS_BEFORE_BACKING_OFF;
    schedule->ticks_to_skip = doublings > 0 ? 1 << doublings : 1;
}

// Records the round as interrupted, for the reason `why`, and makes another due at once. Clients
// that waited for this round wait for the next.
static void repeat_round(struct node *node, struct gpu *gpu, const char *why, struct moment now) {
    const struct round_plan plan = gpu->round.plan;
    const int64_t duration = gpu->round.duration;
    round_begin(&gpu->round, &plan, gpu->round.started);
    gpu->round.duration = duration;
    round_set_ending(&gpu->round, ENDING_YIELDED, "%s", why);
    gpu->schedule.phase = PHASE_IDLE;
    gpu->schedule.due = true;
    schedule_requeue_requests(&gpu->schedule);
    gpu_record_round(node, gpu, NULL, now);
}

// Whether the running round should be stopped for a quick one that a client asked for. A round that
// would return a failed GPU to service is never stopped, since the client needs its result.
bool gpu_round_delays_request(const struct gpu *gpu) {
    const struct round_plan *plan = &gpu->round.plan;
    return !plan->is_retest && schedule_would_delay_request(&gpu->schedule, plan->level);
}

static void apply_burn_pass(struct gpu *gpu, struct moment now) {
    health_note_pass(&gpu->health, now);
    speed_add_burn(&gpu->health.speed, &gpu->round);
}

static void conclude_round(struct node *node, struct gpu *gpu, struct moment now) {
    const struct round *round = &gpu->round;
    struct schedule_state *schedule = &gpu->schedule;
    schedule->phase = PHASE_IDLE;
    if (schedule->discard_round) {
        repeat_round(node, gpu, "the GPU was cleared or changed during the round", now);
        return;
    }
    inventory_apply_round(gpu, now);
    update_back_off(schedule, round_aborted(round));

    struct strike strike;
    const bool has_strike = strike_from_round(round, now, &strike);
    const bool probed = has_strike || round->ending == ENDING_DONE;
    schedule->skip_reason.reason = REASON_OK;
    const bool is_burn = round->burn.seconds > 0;
    if (has_strike) {
        blame_gpu(node, gpu, &strike, is_burn, now);
        update_retries(node, gpu, &strike);
    } else if (!probed) {
        apply_unfinished_round(gpu);
    } else if (is_burn) {
        apply_burn_pass(gpu, now);
    } else {
        apply_pass(node, gpu, now);
    }
    if (has_strike && strike.advisory && (node->settings.ignore & KIND_BIT(FINDING_ADVISORY)))
        ignore_advisory_strike(gpu, &strike, now);
    if (probed && !is_burn)
        count_as_retest(gpu);

    if (probed)
        job_checks_note_round(&gpu->health.job_checks, &gpu->health.findings, round, has_strike);
    if (probed && round_is_full_and_alone(round))
        schedule->last_full = now.steady;
    if (probed || round->ending != ENDING_HOST_ERROR)
        schedule_restart_stale_timer(schedule, &node->settings, now);
    schedule->probed_or_skipped = true;
    // Clients that asked for a round normally wait until its retries are over. If a retry could not
    // run, answer them now, or their requests would keep starting workers.
    if (!probed && schedule->retries.left > 0)
        schedule_assign_requests(schedule, node->inspections[gpu->identity.platform].ticket_ended,
                                 LEVEL_FULL);
    if (!schedule->due)
        schedule_complete_requests(schedule, probed, now);
    // Schedule the full round that follows an earlier wrong result only now, after the clients have
    // been answered, so that none waits for it.
    schedule->due |= probed && !has_strike && gpu_can_run_full_retry(node, gpu);
    gpu_record_round(node, gpu, has_strike ? &strike : NULL, now);
}

void gpu_diagnose_round(struct node *node, struct gpu *gpu, bool inspected, struct moment now) {
    round_diagnose(node, gpu, inspected);
    conclude_round(node, gpu, now);
}

void gpu_end_round(struct node *node, struct gpu *gpu, struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    gpu->round.duration = now.steady - gpu->round.started.steady;
    schedule->outdated_inspection = node->inspections[gpu->identity.platform].begun;

    if (gpu->round.ending == ENDING_YIELDED && gpu_round_delays_request(gpu) &&
        !round_probes_with(&gpu->round, RESULT_FAIL))
        repeat_round(node, gpu, "it made way for a quick round that was asked for", now);
    // If the worker cannot be killed, do not wait for an inspection to find the cause: it would
    // mistake the worker for a job.
    else if (schedule->discard_round || gpu->worker.stuck || !round_needs_diagnosis(&gpu->round))
        conclude_round(node, gpu, now);
    else
        schedule->phase = PHASE_DIAGNOSING;
}

void gpu_skip_round(struct node *node, struct gpu *gpu, const struct verdict *why, int64_t ticket,
                    struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    const bool requested = schedule_has_request(schedule);
    const struct round_plan plan = {.level = schedule_requested_level(schedule), .seed = UNKNOWN};
    schedule_assign_requests(schedule, ticket, LEVEL_FULL);
    schedule_complete_requests(schedule, false, now);
    schedule->due = false;
    schedule->outdated_inspection = node->inspections[gpu->identity.platform].ended;
    schedule_restart_stale_timer(schedule, &node->settings, now);
    // A failed GPU is skipped at every test interval. Record the skip only if a client asked for
    // the round.
    if (reason_state(why->reason) == STATE_FAILED && !requested)
        return;

    if (reason_state(why->reason) == STATE_UNTESTED) {
        schedule->probed_or_skipped = true;
        if (schedule->skip_reason.reason == REASON_INCOMPLETE ||
            reason_state(schedule->skip_reason.reason) >= STATE_UNTESTED)
            schedule->skip_reason = *why;
    }
    round_begin(&gpu->round, &plan, now);
    round_set_ending(&gpu->round, ENDING_SKIPPED, "%s", why->message);
    gpu_record_round(node, gpu, NULL, now);
}
