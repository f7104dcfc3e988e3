#include "monitor/schedule/skip_reasons.h"

#include <math.h>
#include <string.h>

static const double MIN_FREE_BYTES_BESIDE_JOB = 2.0 * (1 << 30);

// How many inspections in a row must see a process before it counts as a job. Fewer could be a
// daemon's short test, or our own last worker, which a driver still lists for a moment.
enum { INSPECTIONS_TO_CONFIRM_JOB = 3 };

bool find_pause(const struct node *node, struct verdict *why) {
    const struct pause *pause = &node->pause;
    return pause->active && verdict_set(why, REASON_PAUSED, ACTION_NONE, "probing is paused%s%s",
                                        *pause->reason ? ": " : "", pause->reason);
}

bool find_host_problem(const struct node *node, const struct gpu *gpu, struct verdict *why) {
    static const enum reason reasons[] = {
        [ACCESS_MISSING] = REASON_DRIVER_UNAVAILABLE,
        [ACCESS_UNSUPPORTED] = REASON_UNSUPPORTED,
        [ACCESS_PERMISSION_DENIED] = REASON_PERMISSION_DENIED,
    };
    const struct presence *presence = &gpu->presence;
    if (presence->inspected && !access_is_usable(presence->access))
        return verdict_set(why, reasons[presence->access], ACTION_CHECK_SOFTWARE, "%s",
                           presence->message);
    return !(ALL_PROBES & ~node->settings.disable) &&
           verdict_set(why, REASON_UNSUPPORTED, ACTION_CHECK_SOFTWARE,
                       "probes.disable leaves no probe to run");
}

// If gpus.when_busy is skip_all, returns the node's first GPU for which `is_taken` is true.
// Otherwise returns NULL.
static const struct gpu *find_neighbour(const struct node *node,
                                        bool (*is_taken)(const struct gpu *)) {
    if (node->settings.when_busy == WHEN_BUSY_SKIP_ALL)
        FOR_EACH_GPU (gpu, node)
            if (!gpu->presence.retired && is_taken(gpu))
                return gpu;
    return NULL;
}

static bool gpu_is_blocked_by_hold(const struct node *node, const struct gpu *gpu) {
    return gpu_is_held(gpu) || find_neighbour(node, gpu_is_held);
}

static bool find_job(const struct node *node, const struct gpu *gpu, struct verdict *why) {
    const struct holds *holds = &gpu->schedule.holds;
    if (holds->count > 0)
        return verdict_set(why, REASON_BUSY, ACTION_NONE, "held by %s%s", holds->list[0].owner,
                           holds->count > 1 ? " and others" : "");
    if (gpu_is_busy(gpu))
        return verdict_set(why, REASON_BUSY, ACTION_NONE, "%s",
                           *gpu->presence.message ? gpu->presence.message : "a job is using it");
    const struct gpu *neighbour = find_neighbour(node, gpu_is_busy);
    return neighbour &&
           verdict_set(why, REASON_BUSY, ACTION_NONE,
                       "a job has %s, and gpus.when_busy is skip_all", neighbour->identity.id);
}

// Returns the GPU's free memory, or NAN if the driver does not say.
static double free_bytes(const struct gpu *gpu) {
    const struct readings *readings = &gpu->presence.telemetry.readings;
    return readings->memory_total_bytes - readings->memory_used_bytes;
}

static bool has_room_beside_job(const struct gpu *gpu) {
    // A simulated GPU reports its memory only if the simulation's file gives it, so assume that
    // there is room.
    return free_bytes(gpu) >= MIN_FREE_BYTES_BESIDE_JOB ||
           (isnan(free_bytes(gpu)) && gpu->identity.platform == PLATFORM_SIM);
}

static bool may_share(const struct node *node) {
    return node->settings.when_busy == WHEN_BUSY_SHARE && !(node->policy.burn_seconds > 0);
}

bool find_busy_reason(const struct node *node, const struct gpu *gpu, struct verdict *why) {
    const struct presence *presence = &gpu->presence;
    if (presence->access == ACCESS_ON_REQUEST && !gpu_is_held(gpu) &&
        !schedule_has_request(&gpu->schedule) && !gpu_wants_retest_round(gpu))
        return verdict_set(why, REASON_BUSY, ACTION_NONE, "%s",
                           *presence->message ? presence->message : "it is probed only on request");
    if (!find_job(node, gpu, why))
        return false;
    if (!may_share(node) || has_room_beside_job(gpu) || !presence->inspected)
        return true;
    TEXT_APPEND(why->message, "; a round beside it needs %.0f GiB of free memory, and ",
                MIN_FREE_BYTES_BESIDE_JOB / (1 << 30));
    if (isnan(free_bytes(gpu)))
        TEXT_APPEND(why->message, "the driver does not say how much there is");
    else
        TEXT_APPEND(why->message, "there is %.1f GiB", free_bytes(gpu) / (1 << 30));
    return true;
}

static bool can_probe_beside_job(const struct node *node, const struct gpu *gpu) {
    const struct presence *presence = &gpu->presence;
    // A failed GPU must pass a test on its own to return to service. A round beside a job cannot
    // count for that, so run one only if a client asks.
    const bool is_useful =
        !gpu->health.findings.needs_retest || schedule_has_waiting_request(&gpu->schedule);
    return may_share(node) && has_room_beside_job(gpu) && is_useful && !presence->exclusive &&
           presence->access != ACCESS_ON_REQUEST;
}

bool find_skip_reason_before_inspection(const struct node *node, const struct gpu *gpu,
                                        struct verdict *why) {
    if (gpu->worker.stuck)
        return verdict_set(why, REASON_HUNG, ACTION_REBOOT,
                           "its worker, process %d, cannot be killed", gpu->worker.pid);
    // Test a failed GPU only on request, since each further bad round would stay on its record
    // after a reset. There are two exceptions: a missing GPU, which only a test can show to be
    // back, and one that failed on a job's report, until we have repeated that job's check.
    const bool replays = job_checks_replay_seed(&gpu->health.job_checks) != UNKNOWN;
    const kind_set probed =
        KIND_BIT(FINDING_MISSING) | (replays ? KIND_BIT(FINDING_JOB_WRONG_RESULT) : 0);
    if ((findings_failures(&gpu->health.findings) & ~probed) &&
        !schedule_has_request(&gpu->schedule))
        return findings_verdict(&gpu->health.findings, 0, why);
    if (node->pause.active)
        return find_pause(node, why);
    if (node->inspections[gpu->identity.platform].stuck)
        return verdict_set(why, REASON_DRIVER_UNAVAILABLE, ACTION_REBOOT,
                           "the last inspector cannot be killed");
    return node->settings.when_busy != WHEN_BUSY_SHARE && gpu_is_blocked_by_hold(node, gpu) &&
           find_busy_reason(node, gpu, why);
}

bool find_skip_reason(const struct node *node, const struct gpu *gpu, enum work work,
                      struct verdict *why) {
    if (find_skip_reason_before_inspection(node, gpu, why))
        return true;
    if (gpu_is_missing(gpu) && (gpu->presence.access == ACCESS_MISSING || work == WORK_LINKS))
        return verdict_set(why, REASON_MISSING, ACTION_REBOOT, "%s", gpu->presence.message);
    if (find_host_problem(node, gpu, why))
        return true;
    // A test of the links is always a user's request, so only a job prevents it.
    if (work == WORK_LINKS)
        return find_job(node, gpu, why);
    return !(work == WORK_MAY_SHARE && can_probe_beside_job(node, gpu)) &&
           find_busy_reason(node, gpu, why);
}

bool gpu_has_confirmed_job(const struct gpu *gpu) {
    return gpu_is_held(gpu) || gpu->presence.inspections_with_job >= INSPECTIONS_TO_CONFIRM_JOB;
}

bool find_stop_reason(const struct node *node, const struct gpu *gpu, enum work work,
                      struct verdict *why) {
    if (find_pause(node, why))
        return true;
    if (node->stopping || !gpu_is_watched(node, gpu))
        return verdict_set(why, REASON_INCOMPLETE, ACTION_NONE, "it is no longer watched");
    return work != WORK_MAY_SHARE &&
           (gpu_has_confirmed_job(gpu) || find_neighbour(node, gpu_has_confirmed_job)) &&
           verdict_set(why, REASON_BUSY, ACTION_NONE, "a job took %s",
                       gpu_has_confirmed_job(gpu) ? "the GPU" : "another GPU");
}

bool gpu_can_retry(const struct node *node, const struct gpu *gpu) {
    const struct retries *retries = &gpu->schedule.retries;
    struct verdict why;
    return retries->left > 0 &&
           !find_skip_reason(node, gpu, retries->beside_job ? WORK_MAY_SHARE : WORK_ALONE, &why);
}

bool gpu_can_run_full_retry(const struct node *node, const struct gpu *gpu) {
    struct verdict why;
    return gpu->schedule.retries.wants_full_round && !find_skip_reason(node, gpu, WORK_ALONE, &why);
}

bool hive_is_busy(const struct node *node, const struct gpu *gpu) {
    const struct gpu_identity *identity = &gpu->identity;
    FOR_EACH_GPU (other, node) {
        const bool linked = strcmp(other->identity.card, identity->card) == 0 ||
                            (*identity->hive && strcmp(other->identity.hive, identity->hive) == 0);
        if (other != gpu && linked && !other->presence.retired && gpu_is_busy(other))
            return true;
    }
    return false;
}
