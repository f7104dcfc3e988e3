#include "monitor/schedule/schedule.h"

#include "monitor/changes.h"
#include "monitor/inventory/inventory.h"
#include "monitor/schedule/conclusion.h"
#include "monitor/schedule/skip_reasons.h"
#include "monitor/workers/blame.h"

#define INSPECTION_INTERVAL_IN_GRACE (5 * SECOND)
#define SECOND_READING_DELAY (3 * SECOND)
// A test round starts only if the GPU was inspected this recently, since a job may have started
// after an older inspection.
#define INSPECTION_MAX_AGE SECOND
// Periodic tests start at multiples of the interval on the wall clock. Two clocks are read at
// slightly different times, so a start this close ahead is the one that has just run, and is
// skipped.
#define TICK_MARGIN (10 * MILLISECOND)

static const struct inspections *inspections_of(const struct node *node, const struct gpu *gpu) {
    return &node->inspections[gpu->identity.platform];
}

static bool wants_round(const struct node *node, const struct gpu *gpu) {
    const struct schedule_state *schedule = &gpu->schedule;
    return (schedule->due || schedule_has_waiting_request(schedule)) &&
           schedule->phase == PHASE_IDLE && gpu_is_watched(node, gpu);
}

static bool has_current_inspection(const struct node *node, const struct gpu *gpu) {
    return inspections_of(node, gpu)->ended > gpu->schedule.outdated_inspection &&
           !gpu->presence.busy_may_be_ours;
}

static bool is_freshly_inspected(const struct node *node, const struct gpu *gpu,
                                 struct moment now) {
    const struct inspections *inspections = inspections_of(node, gpu);
    return has_current_inspection(node, gpu) && !inspections->running &&
           now.steady - inspections->ended_at < INSPECTION_MAX_AGE;
}

static int64_t full_round_due(const struct node *node, const struct gpu *gpu) {
    const int64_t interval = node->settings.full_interval;
    return interval > 0 ? time_after(gpu->schedule.last_full, interval) : NEVER;
}

static int64_t pause_end(const struct pause *pause) {
    const bool timed = pause->active && pause->duration != UNKNOWN;
    return timed ? time_after(pause->since.steady, pause->duration) : NEVER;
}

void schedule_round(struct node *node, struct gpu *gpu, int64_t ticket, enum level level,
                    struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    // Require a new inspection before the round, unless a round is already waiting for one.
    // Otherwise repeated requests could put the round off for ever.
    if (schedule->phase == PHASE_IDLE && !schedule_has_waiting_request(schedule) &&
        (ticket || !schedule->due))
        schedule->outdated_inspection = inspections_of(node, gpu)->begun;
    if (ticket)
        schedule_request(schedule, ticket, level, now);
    else
        schedule->due = true;
}

void schedule_inspect_by(struct node *node, enum platform platform, int64_t time) {
    node->inspections[platform].due = min64(node->inspections[platform].due, time);
}

void schedule_inspect_now(struct node *node) {
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        node->inspections[platform].due = 0;
}

static void set_next_tick(struct node *node, struct moment now) {
    const int64_t interval = node->settings.interval;
    const int64_t wait = interval - (now.wall + TICK_MARGIN) % interval;
    node->next_tick = time_after(now.steady + TICK_MARGIN, wait);
}

static void run_tick(struct node *node, struct moment now) {
    set_next_tick(node, now);
    schedule_inspect_now(node);
    FOR_EACH_GPU (gpu, node) {
        struct schedule_state *schedule = &gpu->schedule;
        if (schedule->ticks_to_skip > 0)
            schedule->ticks_to_skip--;
        if (schedule->ticks_to_skip > 0 || !gpu_is_watched(node, gpu))
            schedule_restart_stale_timer(schedule, &node->settings, now);
        else if (schedule->phase == PHASE_IDLE)
            schedule_round(node, gpu, 0, LEVEL_QUICK, now);
    }
}

void schedule_resume(struct node *node, struct moment now) {
    if (!node->pause.active)
        return;
    node->pause.active = false;
    node->next_tick = 0;
    inventory_resume(node);
    FOR_EACH_GPU (gpu, node) {
        schedule_restart_stale_timer(&gpu->schedule, &node->settings, now);
        gpu->schedule.probed_or_skipped = false;
        gpu->schedule.stale_at_restore = false;
        gpu->schedule.ticks_to_skip = 0;
    }
}

void schedule_apply_settings(struct node *node, const struct settings *settings,
                             struct moment now) {
    const bool interval_changed = settings->interval != node->settings.interval;
    const bool ignore_changed = settings->ignore != node->settings.ignore;
    node->settings = *settings;
    if (interval_changed)
        set_next_tick(node, now);
    schedule_inspect_now(node);
    FOR_EACH_GPU (gpu, node) {
        if (gpu->schedule.stale_at > now.steady)
            schedule_restart_stale_timer(&gpu->schedule, settings, now);
        // A change to health.ignore may let a GPU pass whose tests were being delayed, so end the
        // delay.
        if (ignore_changed)
            gpu->schedule.ticks_to_skip = 0;
    }
}

static void advance_gpu(struct node *node, struct gpu *gpu, struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    const struct inspections *inspections = inspections_of(node, gpu);
    const bool watched = gpu_is_watched(node, gpu);
    if (strikes_count(&gpu->health.strikes, schedule->retries.advisory) == 0)
        schedule->retries = (struct retries){0};

    // An inspector process that cannot be killed also counts as a result: it shows that the driver
    // is not working.
    const bool inspected = has_current_inspection(node, gpu) || inspections->stuck;
    if (schedule->phase == PHASE_DIAGNOSING &&
        (inspected || node->pause.active || node->stopping || !watched || schedule->discard_round))
        gpu_diagnose_round(node, gpu, inspected, now);

    if (!watched)
        schedule_drop_requests(schedule);
    else if (inspections->stuck && !node->pause.active)
        inventory_expire_grace(node, gpu, now);

    struct verdict why;
    if (!wants_round(node, gpu))
        return;
    if (find_skip_reason_before_inspection(node, gpu, &why))
        gpu_skip_round(node, gpu, &why, node->last_ticket, now);
    else if (is_freshly_inspected(node, gpu, now) &&
             find_skip_reason(node, gpu, WORK_MAY_SHARE, &why))
        gpu_skip_round(node, gpu, &why, inspections->ticket_ended, now);
}

void schedule_advance(struct node *node, struct moment now) {
    if (now.steady >= pause_end(&node->pause)) {
        changes_add_event(node, NULL, EVENT_RESUME, "the pause has run out", now);
        schedule_resume(node, now);
    }
    if (now.steady >= node->next_tick)
        run_tick(node, now);
    FOR_EACH_GPU (gpu, node)
        advance_gpu(node, gpu, now);
}

static bool may_start_worker(const struct node *node) {
    int32_t running = 0;
    FOR_EACH_GPU (gpu, node)
        running += gpu_has_worker(gpu) && !gpu->worker.stuck;
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        running += node->inspections[platform].running && !node->inspections[platform].stuck;
    return running < node->policy.max_workers && !node->pause.active && !node->stopping;
}

// Returns the seed that the user fixed, or else the next number from a SplitMix64 generator.
static int64_t next_seed(struct node *node) {
    if (node->policy.seed != UNKNOWN)
        return node->policy.seed;
    uint64_t bits = node->entropy += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (int64_t)((bits ^ (bits >> 31)) % SEED_LIMIT);
}

// Chooses the level and seed of the next test round. In order of priority, it is: a retry of a bad
// round, a repeat of a job's failed check, a test that returns a failed GPU to service, a round
// that a client asked for, or a periodic one. A client's quick round does go before a full retry.
static void choose_work(const struct node *node, struct gpu *gpu, struct round_plan *plan,
                        struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    const struct retries *retries = &schedule->retries;
    const enum level requested_level = schedule_requested_level(schedule);
    struct retest retest;

    if (gpu_can_retry(node, gpu) && !schedule_would_delay_request(schedule, retries->level)) {
        plan->is_retry = true;
        plan->level = retries->level;
        plan->seed = retries->seed;
        return;
    }
    const int64_t jobs_seed = job_checks_replay_seed(&gpu->health.job_checks);
    if (jobs_seed != UNKNOWN && !plan->beside_job && requested_level == LEVEL_QUICK) {
        plan->seed = jobs_seed;
    } else if (!plan->beside_job && retries->left <= 0 &&
               retests_next_round(&gpu->health.retests, &gpu->health.findings, &retest) &&
               // A quick test for returning to service that keeps proving insufficient must not
               // block a full round that a client asked for.
               (retest.level >= requested_level || schedule->skip_reason.reason == REASON_OK)) {
        plan->is_retest = true;
        plan->level = retest.level;
        plan->seed = retest.seed == UNKNOWN ? plan->seed : retest.seed;
    } else if (schedule_has_request(schedule)) {
        plan->level = requested_level;
    } else if (!plan->beside_job &&
               (retries->wants_full_round || now.steady >= full_round_due(node, gpu))) {
        plan->level = LEVEL_FULL;
    }
    schedule_assign_requests(schedule, inspections_of(node, gpu)->ticket_ended, plan->level);
}

static void begin_round(struct node *node, struct gpu *gpu, struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    struct verdict why;
    struct round_plan plan = {.probes = ALL_PROBES & ~node->settings.disable,
                              .advisory = node->settings.advisory,
                              .seed = next_seed(node),
                              .beside_job = find_skip_reason(node, gpu, WORK_ALONE, &why),
                              .hive_busy = hive_is_busy(node, gpu)};
    choose_work(node, gpu, &plan, now);
    round_begin(&gpu->round, &plan, now);
    gpu->round.burn = (struct burn_origin){
        .seconds = node->policy.burn_seconds,
        .temperature_celsius = gpu->presence.telemetry.readings.temperature_celsius};
    schedule->phase = PHASE_PROBING;
    schedule->due = false;
    schedule->discard_round = false;
}

// Begins a test round on the ready GPU that has waited longest, and returns that GPU, or NULL. This
// order gives every GPU its turn even if rounds take longer than the interval.
struct gpu *schedule_next_round(struct node *node, struct moment now) {
    struct gpu *next = NULL;
    struct verdict why;
    FOR_EACH_GPU (gpu, node)
        if (wants_round(node, gpu) && !gpu_has_worker(gpu) &&
            (!next || gpu->schedule.outdated_inspection < next->schedule.outdated_inspection) &&
            is_freshly_inspected(node, gpu, now) &&
            !find_skip_reason(node, gpu, WORK_MAY_SHARE, &why))
            next = gpu;
    if (!next || !may_start_worker(node))
        return NULL;
    begin_round(node, next, now);
    return next;
}

bool schedule_wants_round_stopped(const struct node *node, const struct gpu *gpu) {
    struct verdict why;
    return gpu->schedule.discard_round || gpu_round_delays_request(gpu) ||
           find_stop_reason(node, gpu, gpu->round.plan.beside_job ? WORK_MAY_SHARE : WORK_ALONE,
                            &why);
}

void schedule_handle_worker_end(struct node *node, struct gpu *gpu, const struct process_end *end,
                                struct moment now) {
    gpu->worker.stuck = end->stuck;
    if (!end->stuck)
        gpu->worker = (struct worker){.pid = UNKNOWN};
    if (gpu->schedule.phase == PHASE_PROBING) {
        round_classify_worker_end(&gpu->round, end);
        gpu->worker.advisory = !round_blames_gpu_for_stuck_worker(&gpu->round);
        gpu_end_round(node, gpu, now);
    } else if (!end->stuck) {
        gpu->schedule.outdated_inspection = inspections_of(node, gpu)->begun;
        gpu->schedule.due = true;
    }
    if (end->stuck)
        gpu_invalidate_pass(gpu);
}

static bool waits_for_inspection(const struct node *node, const struct gpu *gpu,
                                 struct moment now) {
    if (gpu_has_worker(gpu) || (gpu->presence.busy_may_be_ours && card_has_worker(node, gpu)))
        return false;
    return gpu->schedule.phase == PHASE_DIAGNOSING ||
           (wants_round(node, gpu) && !is_freshly_inspected(node, gpu, now));
}

static bool wants_inspection(const struct node *node, enum platform platform, struct moment now) {
    if (!node->settings.platforms[platform] || node->inspections[platform].running)
        return false;
    FOR_EACH_GPU (gpu, node)
        if (gpu->identity.platform == platform && waits_for_inspection(node, gpu, now))
            return true;
    return now.steady >= node->inspections[platform].due;
}

enum platform schedule_next_inspection(struct node *node, struct moment now) {
    enum platform platform = may_start_worker(node) ? 0 : PLATFORM_COUNT;
    while (platform < PLATFORM_COUNT && !wants_inspection(node, platform, now))
        platform++;
    if (platform == PLATFORM_COUNT)
        return platform;

    struct inspections *inspections = &node->inspections[platform];
    inspections->running = true;
    inspections->begun++;
    inspections->ticket_begun = node->last_ticket;
    inspections->due = NEVER;
    inventory_begin_inspection(node, platform, now);
    return platform;
}

// Makes a test round due now, ahead of the interval, if the GPU is free and has no valid pass or
// has a test outstanding. A busy GPU with no result yet is made due too, so that it is recorded as
// skipped.
static void schedule_overdue_round(struct node *node, struct gpu *gpu, struct moment now) {
    struct schedule_state *schedule = &gpu->schedule;
    struct verdict why;
    if (schedule->phase != PHASE_IDLE || schedule->ticks_to_skip > 0 || !gpu_is_watched(node, gpu))
        return;
    if (find_skip_reason(node, gpu, WORK_MAY_SHARE, &why))
        schedule->due |= !schedule->probed_or_skipped && why.reason == REASON_BUSY;
    else
        schedule->due |=
            !gpu_has_pass(node, gpu, now) || gpu_can_retry(node, gpu) ||
            gpu_wants_retest_round(gpu) || gpu_can_run_full_retry(node, gpu) ||
            (!gpu_is_busy(gpu) && (now.steady >= full_round_due(node, gpu) ||
                                   job_checks_replay_seed(&gpu->health.job_checks) != UNKNOWN));
}

static void schedule_next_work(struct node *node, enum platform platform, struct moment now) {
    int64_t due = now.steady + node->policy.inspection_interval;
    if (driver_is_in_grace(node, platform, now))
        due = min64(driver_grace_end(node, platform), now.steady + INSPECTION_INTERVAL_IN_GRACE);
    FOR_EACH_GPU (gpu, node) {
        if (gpu->identity.platform != platform)
            continue;
        schedule_overdue_round(node, gpu, now);
        if (full_round_due(node, gpu) > now.steady)
            due = min64(due, full_round_due(node, gpu));
    }
    schedule_inspect_by(node, platform, due);
}

static void extend_request_to_new_gpus(struct node *node, enum platform platform, enum level level,
                                       struct moment now) {
    const int64_t ticket = node->node_tickets[level];
    FOR_EACH_GPU (gpu, node) {
        const struct tickets *tickets = &gpu->schedule.tickets[level];
        if (gpu->identity.platform != platform || tickets->answered >= ticket || tickets->waiting ||
            tickets->serving || !gpu_is_watched(node, gpu))
            continue;
        // A requested test must follow a fresh reading of the GPUs' state. If such an inspection
        // has begun since the request, only queue the test. Otherwise ask for a new one first.
        if (node->inspections[platform].ticket_begun >= ticket)
            schedule_request(&gpu->schedule, ticket, level, now);
        else
            schedule_round(node, gpu, ticket, level, now);
    }
}

static bool wants_second_reading(const struct node *node, const struct gpu *gpu) {
    return gpu->health.counters.wants_second_reading && gpu_is_watched(node, gpu) &&
           !node->policy.only_lists;
}

void schedule_handle_inspection(struct node *node, enum platform platform,
                                const struct inspection *inspection, bool stuck,
                                struct moment now) {
    struct inspections *inspections = &node->inspections[platform];
    inspections->running = inspections->stuck = stuck;
    if (!inspection) {
        inspections->due = 0;
        return;
    }
    inventory_apply_inspection(node, inspection, now);
    inspections->ended = inspections->begun;
    inspections->ended_at = now.steady - inspection->age;
    for (enum level level = LEVEL_QUICK; level <= LEVEL_FULL; level++)
        if (inspections->ticket_ended < node->node_tickets[level])
            extend_request_to_new_gpus(node, platform, level, now);
    inspections->ticket_ended = inspections->ticket_begun;
    FOR_EACH_GPU (gpu, node)
        if (gpu->identity.platform == platform && wants_second_reading(node, gpu))
            schedule_inspect_by(node, platform, now.steady + SECOND_READING_DELAY);
    if (node->policy.inspection_interval != NEVER)
        schedule_next_work(node, platform, now);
}

bool schedule_is_idle(const struct node *node) {
    FOR_EACH_GPU (gpu, node)
        if (gpu->schedule.phase != PHASE_IDLE || wants_round(node, gpu) ||
            wants_second_reading(node, gpu))
            return false;
    return node_is_inspected(node);
}

static void wake_by(int64_t *wake, int64_t time, struct moment now) {
    if (time > now.steady)
        *wake = min64(*wake, time);
}

int64_t schedule_next_wake(const struct node *node, struct moment now) {
    int64_t wake = min64(node->next_tick, pause_end(&node->pause));
    wake_by(&wake, change_log_next_deadline(&node->changes), now);
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        if (!node->settings.platforms[platform] || node->pause.active)
            continue;
        wake_by(&wake, node->inspections[platform].due, now);
        wake_by(&wake, driver_grace_end(node, platform), now);
    }
    FOR_EACH_GPU (gpu, node) {
        const struct health_record *health = &gpu->health;
        wake_by(&wake, gpu->schedule.stale_at, now);
        wake_by(&wake, gpu->published.unsaved_until, now);
        wake_by(&wake, strikes_next_expiry(&health->strikes, health_has_failed_rounds(health)),
                now);
        wake_by(&wake, job_checks_expiry(&health->job_checks, &health->findings), now);
        if (health->pass_counts)
            wake_by(&wake, time_after(health->last_pass.steady, node->settings.max_age), now);
        wake_by(&wake, schedule_request_deadline(&gpu->schedule, node->policy.request_timeout),
                now);
    }
    return wake;
}
