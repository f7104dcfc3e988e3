#include "burn/burn.h"

#include <math.h>
#include <string.h>

#include "burn/comparison.h"
#include "burn/link_test.h"
#include "monitor/schedule/schedule.h"
#include "monitor/schedule/skip_reasons.h"

#define SAMPLE_INTERVAL SECOND

// A driver may take this long to free the memory of our own worker, and looks busy until then.
#define RELEASE_TIMEOUT (15 * SECOND)

// A worker runs each phase once even if time is up. One that goes on beyond this is looping.
enum { MAX_LATE_TURNS = 100 };

// The share of a card's memory that its partitions may test. The rest is for their contexts.
static const double PARTITIONS_SHARE = 0.96;

struct burn *burn_new(struct node *node, const struct burn_options *options, int64_t host_bytes) {
    struct burn *burn = calloc(1, sizeof *burn);
    if (!burn)
        return NULL;
    burn->node = node;
    burn->options = *options;
    burn->host_bytes = host_bytes / 2;
    node->advice_mode = ADVICE_BURN;
    node->policy.burn_seconds = in_seconds(options->duration);
    node->policy.max_retries = 0;
    node->policy.request_timeout = NEVER;
    node->policy.max_workers = MAX_KNOWN_GPUS + PLATFORM_COUNT;

    return burn;
}

void burn_free(struct burn *burn) {
    if (!burn)
        return;
    for (int32_t i = 0; i < burn->state_count; i++)
        free(burn->states[i]);
    json_decref(burn->not_compared);
    links_release(&burn->links);
    free(burn);
}

static void divide_memory(const struct burn *burn, const struct gpu *gpu,
                          struct probe_request *request) {
    int32_t workers = 0, partitions = 0;
    FOR_EACH_GPU (other, burn->node) {
        workers += gpu_is_watched(burn->node, other);
        partitions += strcmp(other->identity.card, gpu->identity.card) == 0;
    }
    const double card = gpu->presence.telemetry.readings.memory_total_bytes;
    request->host_bytes = burn->host_bytes / max64(workers, 1);
    request->card_bytes = partitions > 1 && card > 0 && card < 0x1p62
                              ? (int64_t)(PARTITIONS_SHARE * card / partitions)
                              : UNKNOWN;
}

static int prepare_request(void *context, const struct gpu *gpu, struct probe_request *request,
                           struct moment now) {
    struct burn *burn = context;
    struct burn_state *state = burn_state_find(burn, gpu->identity.id);
    if (!state) {
        state = burn->state_count < MAX_KNOWN_GPUS ? malloc(sizeof *state) : NULL;
        if (!state)
            return -ENOMEM;
        burn->states[burn->state_count++] = state;
    }
    *state = (struct burn_state){.began = now.steady,
                                 .failures_before = findings_failures(&gpu->health.findings)};
    TEXT_SET(state->id, gpu->identity.id);
    stats_init(&state->stats, &gpu->presence.telemetry.readings);

    request->burn_seconds = in_seconds(burn->options.duration);
    request->advisory = gpu->round.plan.advisory;
    request->selftest = burn->options.inject_fault;
    divide_memory(burn, gpu, request);
    return 0;
}

static int handle_progress(void *context, struct gpu *gpu, const struct burn_progress *progress) {
    const struct burn *burn = context;
    struct burn_state *state = burn_state_find(burn, gpu->identity.id);
    const double seconds = burn_totals(progress).seconds;
    if (!state || !gpu->round.has_device || gpu->round.has_end || !(seconds >= 0) ||
        progress->phase_count != BURN_PHASE_COUNT || progress->memory_tested_bytes < 0)
        return -EBADMSG;
    const bool made_no_progress = seconds <= burn_totals(&state->stats.progress).seconds;
    state->late_turns += made_no_progress || seconds > in_seconds(burn->options.duration);
    if (state->late_turns > MAX_LATE_TURNS)
        return -EBADMSG;
    gpu->round.plan.level = progress->level;
    gpu->round.plan.seed = progress->seed;
    TEXT_SET(gpu->round.burn.phase, name_of(&burn_phase_names, (int)progress->phase));
    gpu->round.burn.planted = *progress->planted;
    stats_set_progress(&state->stats, progress);
    return 0;
}

// A job on one partition takes a share of the whole card's memory bandwidth, links and power.
static bool card_has_job(const struct burn *burn, const struct gpu *gpu) {
    FOR_EACH_GPU (other, burn->node) {
        const bool is_burnt = burn_state_find(burn, other->identity.id);
        if (strcmp(other->identity.card, gpu->identity.card) == 0 &&
            (is_burnt ? gpu_has_confirmed_job(other) : other->presence.inspections_with_job > 0))
            return true;
    }
    return false;
}

// Reopens a failure that closed by itself during the burn. A GPU that fell off the bus and came
// back must still fail, and no retest may clear it.
static void keep_failure_open(struct burn_state *state, struct findings *findings,
                              struct moment now) {
    const struct finding *kept = &state->failure;
    const kind_set failures = findings_failures(findings);
    if (failures)
        state->failure = *findings_find(findings, worst_kind(failures));
    else if (kept->open)
        findings_open(findings, kept->kind, now, "%s", kept->message);
    findings_end_retest(findings, findings_failures(findings));
}

static void handle_inspection(void *context, const struct inspection *inspection,
                              struct moment now) {
    const struct burn *burn = context;
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        if (gpu->identity.platform != inspection->platform)
            continue;
        const struct readings *readings = &gpu->presence.telemetry.readings;
        // Restart the timers that close sensor warnings, so that a brief one is still reported.
        sensors_note_gap(&gpu->health.findings);
        keep_failure_open(state, &gpu->health.findings, now);
        state->beside_job |= card_has_job(burn, gpu);
        stats_count_errors(&state->stats, readings);
        if (gpu->schedule.phase != PHASE_PROBING)
            continue;
        stats_add_sample(&state->stats, readings, in_seconds(now.steady - state->began));
        if (!isnan(readings->temperature_celsius))
            gpu->round.burn.temperature_celsius = readings->temperature_celsius;
    }
}

// A GPU's burn stops at its first new failure. The schedule stops it for a job.
static bool should_stop(void *context, const struct gpu *gpu) {
    const struct burn *burn = context;
    if (!gpu)
        return link_test_should_stop(burn);
    const struct burn_state *state = burn_state_find(burn, gpu->identity.id);
    return state && burn_state_new_failures(state, gpu);
}

static void abandon_for(struct burn_state *state, struct gpu *gpu, struct verdict why,
                        const char *when) {
    TEXT_APPEND(why.message, " %s", when);
    burn_state_abandon(state, gpu, why.reason, why.message);
}

static void update_stage_after_round(const struct node *node, struct burn_state *state,
                                     struct gpu *gpu) {
    const struct round *round = &gpu->round;
    const double seconds = burn_totals(&state->stats.progress).seconds;
    state->stage = round->ending == ENDING_DONE ? STAGE_AWAITS_LINKS : STAGE_ABANDONED;
    state->stats.cycles = median_cycles(&round->measurements);
    struct verdict why;
    if (round->ending == ENDING_YIELDED && find_stop_reason(node, gpu, WORK_ALONE, &why))
        abandon_for(state, gpu, why, "during the burn");
    else if (round_outcome(round) == OUTCOME_PASS && !(seconds > 0))
        burn_state_abandon(state, gpu, REASON_INCOMPLETE,
                           "the worker did not burn; reinstall gpuvet");
}

static bool has_final_inspection(const struct burn *burn, enum platform platform) {
    const struct inspections *inspections = &burn->node->inspections[platform];
    return !burn->node->settings.platforms[platform] || inspections->stuck ||
           inspections->ended > burn->outdated_inspection[platform];
}

static void schedule_next_sample(struct burn *burn, struct moment now) {
    const int64_t next = now.steady + SAMPLE_INTERVAL - now.steady % SAMPLE_INTERVAL;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        schedule_inspect_by(burn->node, gpu->identity.platform, next);
}

// Asks for an inspection once the last worker has ended, and returns whether it has been done.
static bool await_final_inspection(struct burn *burn, struct moment now) {
    struct node *node = burn->node;
    const bool was_idle = burn->idle;
    bool inspected = burn->idle = !burn->link_test_running && schedule_is_idle(node);
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        if (burn->idle && !was_idle) {
            burn->idle_since = now.steady;
            burn->outdated_inspection[platform] = node->inspections[platform].begun;
            schedule_inspect_by(node, platform, 0);
        }
        inspected &= has_final_inspection(burn, platform);
    }
    return inspected;
}

// Whether a GPU looks busy that may be free in a moment.
static bool may_become_idle(const struct burn *burn, struct moment now) {
    struct verdict why;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->stage == STAGE_AWAITS_LINKS &&
            find_skip_reason(burn->node, gpu, WORK_LINKS, &why) && why.reason == REASON_BUSY &&
            !find_stop_reason(burn->node, gpu, WORK_LINKS, &why))
            return now.steady < burn->idle_since + RELEASE_TIMEOUT;
    return false;
}

static void exclude_from_link_test(struct burn *burn) {
    struct verdict why;
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        if (state->stage != STAGE_AWAITS_LINKS ||
            !find_skip_reason(burn->node, gpu, WORK_LINKS, &why))
            continue;
        if (why.reason != REASON_BUSY)
            burn_state_abandon(state, gpu, REASON_INCOMPLETE, "its links could not be tried");
        else if (find_stop_reason(burn->node, gpu, WORK_LINKS, &why))
            abandon_for(state, gpu, why, "before its links were tried");
        else
            burn_state_abandon(state, gpu, REASON_BUSY,
                               "it stayed busy, so its links were not tried");
    }
}

// Returns true, with `request` filled in, when the link test's worker is to start.
static bool advance_to_link_test_or_finish(void *context, struct probe_request *request,
                                           struct moment now) {
    struct burn *burn = context;
    if (burn->finished || burn->node->stopping)
        return false;
    schedule_next_sample(burn, now);
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->stage == STAGE_BURNING && gpu->schedule.phase == PHASE_IDLE)
            update_stage_after_round(burn->node, state, gpu);
    if (!await_final_inspection(burn, now))
        return false;
    link_test_diagnose(burn, now);
    if (may_become_idle(burn, now))
        return false;
    exclude_from_link_test(burn);
    burn->idle = false;
    if (link_test_begin(burn, request, now))
        return true;
    burn_compare_results(burn, now);
    burn->finished = true;
    return false;
}

const struct supervisor_hooks burn_hooks = {
    .prepare_request = prepare_request,
    .progress = handle_progress,
    .should_stop = should_stop,
    .inspected = handle_inspection,
    .advance = advance_to_link_test_or_finish,
    .extra_worker_message = link_test_handle_message,
    .extra_worker_ended = link_test_handle_end,
};

void burn_interrupt(struct burn *burn, const char *cause, struct moment now) {
    if (burn->finished)
        return;
    link_test_fail_gpus(burn, now);
    if (burn->options.baseline)
        baseline_find_missing(burn->options.baseline, burn->node, NULL, 0, &burn->links,
                              burn->node->missing_hardware);
    FOR_EACH_GPU (gpu, burn->node) {
        struct burn_state *state = burn_state_find(burn, gpu->identity.id);
        if (state ? state->stage != STAGE_ABANDONED : !gpu->schedule.probed_or_skipped)
            burn_state_abandon(state, gpu, REASON_INCOMPLETE, cause);
    }
}
