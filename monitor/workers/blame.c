#include "monitor/workers/blame.h"

#include <string.h>

static void set_aborted(struct round *round, enum ending ending, int32_t probe, const char *what,
                        const char *detail) {
    round->aborted_in = probe;
    if (probe != UNKNOWN)
        round_set_ending(round, ending, "in %s, %s %s", name_of(&probe_names, probe), what, detail);
    else if (!round->has_device)
        round_set_ending(round, ending, "while opening the GPU, %s %s", what, detail);
    else
        round_set_ending(round, ending, "%s %s", what, detail);
}

static void classify_reported_failure(struct round *round) {
    const char *cause = *round->end.message ? round->end.message : "the worker gave no cause";
    const probe_set errors = round_probes_with(round, RESULT_ERROR);
    switch (round->end.ending) {
    case ENDING_MISSING:
    case ENDING_UNSUPPORTED:
    case ENDING_PERMISSION_DENIED:
        round_set_ending(round, round->end.ending, "%s", cause);
        break;
    case ENDING_OUT_OF_MEMORY:
        round_set_ending(round, ENDING_YIELDED, "too little memory is free to probe: %s", cause);
        break;
    default:
        set_aborted(round, ENDING_DRIVER_ERROR,
                    errors ? (int32_t)first_probe(errors) : round->running,
                    "the driver reported an error:", cause);
    }
}

static bool has_wrong_unit(const struct measurements *measurements) {
    for (int32_t i = 0; i < measurements->unit_count; i++)
        if (measurements->units[i].wrong)
            return true;
    return false;
}

// Sets how the round ended when the worker said that it had finished, after checking that its
// results are complete. Its exit status is ignored, since a GPU runtime can crash while it shuts
// down.
static void classify_complete_reply(struct round *round) {
    const probe_set errors =
        round_probes_with(round, RESULT_ERROR) | round_probes_with(round, RESULT_TIMEOUT);
    const bool wrong = round_probes_with(round, RESULT_FAIL);
    if (round->reported != round->plan.probes || (has_wrong_unit(&round->measurements) && !wrong)) {
        set_aborted(round, ENDING_CRASHED, UNKNOWN, "the worker",
                    "sent a reply that does not add up");
    } else if (errors) {
        const struct probe_report *report = &round->probes[first_probe(errors)];
        set_aborted(round, report->result == RESULT_ERROR ? ENDING_DRIVER_ERROR : ENDING_HUNG,
                    (int32_t)report->probe, "the driver reported an error:", report->message);
    } else if (!wrong && round_probes_left_out(round)) {
        round_set_ending(round, ENDING_HOST_ERROR, "the round left out %s",
                         name_of(&probe_names, (int)first_probe(round_probes_left_out(round))));
    } else if (wrong || round_probes_with(round, RESULT_PASS)) {
        round->ending = ENDING_DONE;
    } else if (round->plan.hive_busy && round_probes_with(round, RESULT_SKIPPED)) {
        round_set_ending(round, ENDING_SKIPPED,
                         "no probe may run while another GPU of its hive is busy");
    } else {
        round_set_ending(round, ENDING_UNSUPPORTED, "no enabled probe can run on this GPU: %s",
                         round->probes[first_probe(round->plan.probes)].message);
    }
}

void round_classify_worker_end(struct round *round, const struct process_end *end) {
    if (round->has_end && round->end.ending != ENDING_DONE)
        classify_reported_failure(round);
    else if (round->has_end && !end->garbled)
        classify_complete_reply(round);
    else if (end->ending == ENDING_YIELDED)
        round_set_ending(round, ENDING_YIELDED, "the round was stopped");
    else if (end->ending == ENDING_HOST_ERROR)
        round_set_ending(round, ENDING_HOST_ERROR, "the worker %s", end->message);
    else if (!round->has_started)
        round_set_ending(
            round, ENDING_UNSUPPORTED,
            "the worker cannot start, so reinstall gpuvet or the GPU runtime that it was "
            "built for: it %s",
            end->message);
    else if (end->ending == ENDING_HUNG)
        set_aborted(round, ENDING_HUNG, round->running, "the GPU", end->message);
    else
        set_aborted(round, ENDING_CRASHED, round->running, "the worker", end->message);

    if (round->plan.beside_job && round_needs_diagnosis(round))
        round_set_ending(round, ENDING_YIELDED, "a job had the GPU (%s)", round->message);
}

bool round_needs_diagnosis(const struct round *round) {
    return (round_aborted(round) || round->ending == ENDING_MISSING) &&
           !round_wrong_non_advisory_probes(round);
}

static bool hive_was_reset(const struct node *node, const struct gpu *gpu, struct moment since) {
    const struct telemetry *telemetry = &gpu->presence.telemetry;
    for (int32_t i = 0; i < telemetry->event_count; i++)
        if (telemetry->events[i].reset_by_peer &&
            telemetry->events[i].last_at >= node_uptime(node, since))
            return true;
    return false;
}

// Returns a cause other than the GPU for a test round that hung, crashed or lost its GPU, or NULL.
// A job's reservation or a pause is no such cause, since we stop the round before either takes
// effect.
const char *find_other_cause(const struct node *node, const struct gpu *gpu,
                             struct moment started) {
    const struct presence *presence = &gpu->presence;
    const struct driver *driver = &node->drivers[gpu->identity.platform];
    if (presence->access == ACCESS_BUSY)
        return "a job took the GPU during the round";
    if (hive_was_reset(node, gpu, started))
        return "another GPU reset its hive during the round";
    if (presence->access == ACCESS_UNSUPPORTED || presence->access == ACCESS_PERMISSION_DENIED)
        return presence->message;
    if (driver->info.status != DRIVER_READY && driver->answered)
        return "the driver went away during the round";
    return NULL;
}

void round_diagnose(const struct node *node, struct gpu *gpu, bool inspected) {
    struct round *round = &gpu->round;
    const char *cause = inspected ? find_other_cause(node, gpu, round->started)
                                  : "the round was stopped before its cause was known";
    if (!cause)
        return;
    // If memory is in use but no process is visible, the cause stays unknown: it may be a job's
    // memory, or that of our killed worker on a hung GPU.
    round->cause_unknown =
        !inspected || (gpu->presence.access == ACCESS_BUSY && gpu->presence.owner_unseen);
    round->hung = round->ending == ENDING_HUNG && round_aborted_non_advisory(round);
    round_set_ending(round, ENDING_YIELDED, "%s (%s)", cause, round->message);
}

bool round_blames_gpu_for_stuck_worker(const struct round *round) {
    if (round_aborted(round))
        return round_aborted_non_advisory(round);
    return round->has_started && (round->plan.probes & ~round->plan.advisory);
}

// Whether the failed probe is listed in probes.advisory, so that it cannot fail the GPU. The link
// test counts as the `transfer` probe. If no probe is named, every enabled probe must be listed.
static bool is_advisory_by_settings(const struct settings *settings, const struct strike *strike) {
    const int probe = strcmp(strike->probe, LINKS_PROBE) == 0
                          ? PROBE_transfer
                          : name_find(&probe_names, strike->probe);
    const probe_set suspects = probe < 0 ? ALL_PROBES & ~settings->disable : PROBE_BIT(probe);
    return suspects && !(suspects & ~settings->advisory);
}

void blame_gpu(const struct node *node, struct gpu *gpu, struct strike *strike, bool decisive,
               struct moment now) {
    strike->advisory |= decisive && is_advisory_by_settings(&node->settings, strike);
    if (decisive && !strike->advisory)
        health_fail_by_strike(&gpu->health, strike, now);
    else
        for (int i = decisive ? STRIKES_TO_FAIL : 1; i > 0; i--)
            health_add_strike(&gpu->health, strike, now);
}

// Returns another card of the same model and driver that passed a test at about the time of this
// GPU's failed round, `strike`, or later. Returns NULL if there is none.
static const struct gpu *find_passing_peer(const struct node *node, const struct gpu *gpu,
                                           const struct strike *strike) {
    const int64_t since = strike->at.steady - max64(strike->round_duration, 0) - MINUTE;
    FOR_EACH_GPU (peer, node)
        if (gpu_is_watched(node, peer) && peer->health.pass_counts &&
            peer->health.last_pass.steady >= since && peer->health.strikes.count == 0 &&
            strcmp(peer->identity.card, gpu->identity.card) != 0 &&
            strcmp(peer->identity.driver, gpu->identity.driver) == 0 &&
            gpus_are_alike(&peer->identity, &gpu->identity))
            return peer;
    return NULL;
}

void blame_card_or_software(const struct node *node, struct gpu *gpu) {
    struct finding *finding = findings_find(&gpu->health.findings, FINDING_WRONG_RESULT);
    const struct strike *strike = strikes_find_cause(&gpu->health.strikes, FINDING_WRONG_RESULT);
    if (!finding || !strike)
        return;
    const bool suspect = strike_points_to_software(strike);
    // If a burn (a long stress test) found the fault, another GPU's pass counts only if that GPU is
    // in the burn too.
    const bool comparable = !(strike->burn.seconds > 0) || node->policy.burn_seconds > 0;
    const struct gpu *peer = suspect && comparable ? find_passing_peer(node, gpu, strike) : NULL;
    finding->action = suspect && !peer ? ACTION_CHECK_SOFTWARE : ACTION_REPLACE;
    TEXT_SET(finding->message, strike->message);
    if (strike->burn.planted) {
        finding->action = ACTION_NONE;
        TEXT_APPEND(finding->message, "; a bit was planted on purpose");
    } else if (peer) {
        TEXT_APPEND(finding->message, "; but %s passes with the same software", peer->identity.id);
    }
}
