#include "monitor/schedule/skip_reasons.h"

#include <math.h>
#include <string.h>

static const double MIN_FREE_BYTES_BESIDE_JOB = 2.0 * (1 << 30);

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

// Under `skip_all`, the first GPU of the node for which `is_taken` holds; otherwise NULL.
static const struct gpu *find_neighbour(const struct node *node,
                                        bool (*is_taken)(const struct gpu *)) {
    if (node->settings.when_busy == WHEN_BUSY_SKIP_ALL)
        FOR_EACH_GPU (gpu, node)
            if (!gpu->presence.retired && is_taken(gpu))
                return gpu;
    return NULL;
}

bool gpu_is_blocked_by_hold(const struct node *node, const struct gpu *gpu) {
    return gpu_is_held(gpu) || find_neighbour(node, gpu_is_held);
}

bool find_busy_reason(const struct node *node, const struct gpu *gpu, struct verdict *why) {
    const struct holds *holds = &gpu->schedule.holds;
    const struct presence *presence = &gpu->presence;
    if (holds->count > 0)
        return verdict_set(why, REASON_BUSY, ACTION_NONE, "held by %s%s", holds->list[0].owner,
                           holds->count > 1 ? " and others" : "");
    const bool not_requested = presence->access == ACCESS_ON_REQUEST &&
                               !schedule_has_request(&gpu->schedule) &&
                               !health_wants_retest(&gpu->health);
    const char *otherwise = not_requested ? "it is probed only on request" : "a job is using it";
    if (gpu_is_busy(gpu) || not_requested)
        return verdict_set(why, REASON_BUSY, ACTION_NONE, "%s",
                           *presence->message ? presence->message : otherwise);
    const struct gpu *neighbour = find_neighbour(node, gpu_is_busy);
    return neighbour &&
           verdict_set(why, REASON_BUSY, ACTION_NONE,
                       "a job has %s, and gpus.when_busy is skip_all", neighbour->identity.id);
}

static bool can_probe_beside_job(const struct node *node, const struct gpu *gpu) {
    const struct presence *presence = &gpu->presence;
    const struct readings *readings = &presence->telemetry.readings;
    const double room = readings->memory_total_bytes - readings->memory_used_bytes;
    // A simulated job takes no memory unless its file says so.
    const bool has_room = room >= MIN_FREE_BYTES_BESIDE_JOB ||
                          (isnan(room) && gpu->identity.platform == PLATFORM_SIM);
    // A round beside a job cannot count as a retest, so run it only if a client asks.
    const bool is_useful = !gpu->health.findings.needs_retest || gpu->schedule.tickets.waiting;
    return node->settings.when_busy == WHEN_BUSY_SHARE && has_room && is_useful &&
           !presence->exclusive && presence->access != ACCESS_ON_REQUEST;
}

bool find_skip_reason_before_inspection(const struct node *node, const struct gpu *gpu,
                                        struct verdict *why) {
    if (gpu->worker.stuck)
        return verdict_set(why, REASON_HUNG, ACTION_REBOOT,
                           "its worker, process %d, cannot be killed", gpu->worker.pid);
    // Probe a failed GPU only on request: each further failed round would stay on its record after
    // a reset. A missing GPU is probed, since only a round can show that the runtime sees it again.
    // So is one that a job's report has failed, until that report has been replayed.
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

bool find_skip_reason(const struct node *node, const struct gpu *gpu, struct verdict *why) {
    if (find_skip_reason_before_inspection(node, gpu, why))
        return true;
    if (gpu->presence.access == ACCESS_MISSING && gpu_is_missing(gpu))
        return verdict_set(why, REASON_MISSING, ACTION_REBOOT, "%s", gpu->presence.message);
    return find_host_problem(node, gpu, why) ||
           (!can_probe_beside_job(node, gpu) && find_busy_reason(node, gpu, why));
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
