#include "monitor/advice.h"

#include "monitor/findings/recovery.h"
#include "monitor/phrase.h"

// A list of steps for the operator that is being built, and the GPU that the next steps are about.
struct advice {
    json_t *steps;
    const struct node *node;
    const struct gpu *gpu; // NULL for the node itself
    struct moment now;
};

static json_t *find_step(const json_t *steps, const json_t *wanted) {
    size_t at;
    json_t *step;
    json_array_foreach (steps, at, step)
        if (json_equal(json_object_get(step, "command"), json_object_get(wanted, "command")) &&
            json_equal(json_object_get(step, "text"), json_object_get(wanted, "text")))
            return step;
    return NULL;
}

// Adds a step, or adds the GPU to an equal step that is already there. `command` may be NULL.
static void add_step(struct advice *advice, const char *text, const char *command) {
    json_auto_t *step = json_pack("{ss ss? s[]}", "text", text, "command", command, "gpus");
    json_t *equal = find_step(advice->steps, step);
    if (!equal)
        json_array_append(advice->steps, step);
    if (advice->gpu)
        json_array_append_new(json_object_get(equal ?: step, "gpus"),
                              json_string(advice->gpu->identity.id));
}

// Adds a step with the command `gpuvet SUBCOMMAND --gpu ID`. It names only this GPU, so that
// pasting it cannot put another GPU back in service.
static void add_gpu_step(struct advice *advice, const char *text, const char *subcommand) {
    char command[MESSAGE_SIZE];
    TEXT_FORMAT(command, "gpuvet %s --gpu %s", subcommand, advice->gpu->identity.id);
    add_step(advice, text, command);
}

static void advise_doctor(struct advice *advice) {
    add_step(advice, "Suspect the software before the GPU. Check the driver and the runtime:",
             "gpuvet doctor");
}

static void advise_reboot(struct advice *advice) {
    add_step(advice,
             advice->node->advice_mode == ADVICE_DAEMON ? "Drain the node and reboot it."
                                                        : "Reboot the node, and run this again.",
             NULL);
}

static void advise_resume(struct advice *advice) {
    add_step(advice, "Nothing is probed or read during the pause. When the work is done, end it:",
             "gpuvet resume");
}

static bool any_gpu_has_failure(const struct node *node) {
    FOR_EACH_GPU (gpu, node)
        if (findings_failures(&gpu->health.findings))
            return true;
    return false;
}

// Adds the steps to take when the stored verdicts were lost. `clear --all` is not suggested while a
// GPU is failed, because it would dismiss that failure too.
static void advise_lost_verdicts(struct advice *advice) {
    add_step(advice, "Find out whether a GPU had failed, and drain the node by hand if so:",
             "journalctl -u gpuvet");
    if (any_gpu_has_failure(advice->node))
        add_step(advice, "Accept the loss of the verdicts only after every GPU is repaired.", NULL);
    else
        add_step(advice, "Then accept the loss of the verdicts:", "gpuvet clear --all");
}

// Whether to suggest a burn (a long stress test). A wrong result that appeared once needs one to
// show again, but a single crash or hang does not.
static bool gpu_needs_burn(const struct gpu *gpu) {
    const struct strike *strike = strikes_worst(&gpu->health.strikes);
    return findings_find(&gpu->health.findings, FINDING_INTERMITTENT) && strike &&
           *strike->evidence.actual;
}

static bool gpu_failed_by_planted_bit(const struct gpu *gpu) {
    return gpu->round.burn.planted && findings_find(&gpu->health.findings, FINDING_WRONG_RESULT);
}

// Adds the steps for a verdict from `gpuvet run` or `gpuvet burn`. Those store nothing, so the
// steps cannot use `gpuvet history`, `report` or `clear`.
static void advise_without_daemon(struct advice *advice, const struct verdict *verdict) {
    if (verdict->action == ACTION_CHECK_SOFTWARE)
        advise_doctor(advice);
    else if (verdict->action == ACTION_REBOOT)
        advise_reboot(advice);
    else if (verdict->action == ACTION_RESET)
        add_step(advice, "Reset the GPU with the vendor's smi tool, and run this again.", NULL);
    else if (verdict->action == ACTION_REPLACE)
        add_step(advice, "Take the GPU out of service, and send this output to its vendor.", NULL);
    else if (verdict->action == ACTION_NONE && gpu_failed_by_planted_bit(advice->gpu))
        add_step(advice, "The burn caught the planted bit. To test the GPU, burn without --plant.",
                 NULL);
    else if (verdict->action == ACTION_NONE)
        return;
    else if (advice->node->advice_mode == ADVICE_BURN)
        add_step(advice, "Fix the cause, and burn the node again before you accept it.", NULL);
    else if (reason_state(verdict->reason) == STATE_FAILED)
        add_step(advice, "Keep jobs off the GPU, and fix what was found.", NULL);
    else if (gpu_needs_burn(advice->gpu))
        add_gpu_step(advice, "Burn the GPU in, to see whether the fault comes back:", "burn");
    else
        add_step(advice, "Run it again; a fault that comes back is real.", NULL);
}

// If the GPU must pass a burn (a long stress test) to return to service, adds the command for it
// and returns true. `--gpu` is left out if the burn needs other GPUs, to test a link or compare
// speeds.
static bool advise_burn_retest(struct advice *advice, const char *text) {
    struct retest burn;
    if (!retests_find_burn(&advice->gpu->health.retests, &burn))
        return false;
    char command[MESSAGE_SIZE];
    TEXT_FORMAT(command, "gpuvet burn --record --for %s", phrase_duration(burn.burn_seconds).text);
    if (burn.comparison == COMPARED_WITH_RECORD)
        TEXT_APPEND(command, " --expect good.json");
    else if (!*burn.peer && burn.comparison != COMPARED_WITH_PEERS)
        TEXT_APPEND(command, " --gpu %s", advice->gpu->identity.id);
    add_step(advice, text, command);
    return true;
}

// Adds the steps for a GPU whose problems are resolved, but which must pass a test before it
// returns to service.
static void advise_retest(struct advice *advice, enum action action) {
    if (action == ACTION_REBOOT)
        advise_reboot(advice);
    else if (!gpu_wants_retest_round(advice->gpu))
        advise_burn_retest(
            advice, "A burn found the fault, so only a burn can retest it. On an idle GPU, run:");
    else if (advice->node->pause.active)
        advise_resume(advice);
    else if (action == ACTION_CHECK_SOFTWARE)
        advise_doctor(advice);
    else if (gpu_is_held(advice->gpu) || gpu_is_busy(advice->gpu))
        add_step(advice, "The retest needs an idle GPU. Let the job end, and start no other.",
                 NULL);
    else
        add_step(advice, "Wait for the retest. If it passes, the GPU is back in service.", NULL);
    add_gpu_step(advice, "Or put the GPU back in service untested:", "clear --force");
}

// Whether the finding (a problem with the GPU) will outlast `repair`, so that the operator must
// also run `gpuvet clear`.
static bool finding_needs_clear(const struct finding *finding, enum action repair) {
    const enum finding_kind kind = finding->kind;
    if (finding->escalated)
        return true;
    return kind_is_closed_by(kind, CLOSE_CLEAR) && !kind_is_closed_by(kind, CLOSE_RETURN) &&
           !(repair == ACTION_REBOOT && kind_is_closed_by(kind, CLOSE_REBOOT));
}

// A summary of the findings (problems) that put a GPU in its present state.
struct causes {
    bool any_needs_clear;
    // True if one of them has no standard repair, and its readings are still bad.
    bool any_unexplained;
    // The longest time of good readings that any of them needs in order to end; NEVER if one cannot
    // end that way.
    int64_t longest_period;
    // The time until the last of them ends by itself; UNKNOWN unless all have good readings now.
    int64_t recovery_time;
};

static struct causes causes_of(const struct advice *advice, const struct verdict *verdict) {
    struct causes causes = {0};
    FOR_EACH_FINDING (finding, &advice->gpu->health.findings) {
        const struct verdict own = finding_verdict(finding, advice->node->settings.ignore);
        if (reason_state(own.reason) != reason_state(verdict->reason))
            continue;
        const int64_t period = finding->escalated ? NEVER : recovery_period(finding->kind);
        const int64_t left = recovery_time_left(finding, advice->now);
        causes.any_needs_clear |= finding_needs_clear(finding, verdict->action);
        causes.any_unexplained |= own.action == ACTION_WATCH && finding->good_since == UNKNOWN;
        causes.longest_period = max64(causes.longest_period, period);
        causes.recovery_time = left == UNKNOWN || causes.recovery_time == UNKNOWN
                                   ? UNKNOWN
                                   : max64(causes.recovery_time, left);
    }
    return causes;
}

static void advise_repair(struct advice *advice, enum action action) {
    if (action == ACTION_CHECK_SOFTWARE)
        advise_doctor(advice);
    else if (action == ACTION_RESET)
        add_step(advice, "Drain the node, and reset the GPU with the vendor's smi tool.", NULL);
    else if (action == ACTION_REBOOT)
        advise_reboot(advice);
    else if (action == ACTION_REPLACE)
        add_gpu_step(advice, "Drain the node, and send the vendor this report:", "report");
}

static void advise_failed(struct advice *advice, const struct verdict *verdict) {
    const struct causes causes = causes_of(advice, verdict);
    advise_repair(advice, verdict->action);
    if (causes.any_unexplained || verdict->action == ACTION_CHECK_SOFTWARE)
        add_step(advice, "Keep jobs off the GPU, and fix what was found.", NULL);
    if (causes.any_needs_clear && verdict->action == ACTION_REPLACE)
        add_gpu_step(advice,
                     "If the card is repaired and not replaced, have it retested:", "clear");
    else if (causes.any_needs_clear && verdict->action == ACTION_WATCH && !causes.any_unexplained)
        add_gpu_step(advice, "Its readings are good again. Have it retested:", "clear");
    else if (causes.any_needs_clear)
        add_gpu_step(advice, "After that, have it retested:", "clear");
    else if (gpu_is_missing(advice->gpu) && advice->gpu->presence.removed)
        add_gpu_step(advice, "Or, if the card was taken out for good, forget it:", "clear");
    else if (advice->node->pause.active)
        advise_resume(advice);
    if (causes.any_needs_clear)
        advise_burn_retest(advice, "A burn found the fault, so the retest is another one:");
}

// Adds the steps for a wrong result that a job reported. The job's own bug could be the cause, so
// the steps test the GPU and do not replace it.
static void advise_job_wrong_result(struct advice *advice) {
    add_step(advice,
             "Tell the job's owner to distrust its results since the last check that passed.",
             NULL);
    if (job_checks_replay_seed(&advice->gpu->health.job_checks) != UNKNOWN)
        add_step(advice, "Let the job end. Its check is replayed as soon as the GPU is idle.",
                 NULL);
    else
        add_gpu_step(advice, "No round has failed the GPU. Once it is idle, burn it in:", "burn");
    add_gpu_step(advice, "If the job was at fault and not the GPU, clear the finding:", "clear");
}

static void advise_degraded(struct advice *advice, const struct verdict *verdict) {
    const struct causes causes = causes_of(advice, verdict);
    char text[MESSAGE_SIZE];
    if (causes.recovery_time != UNKNOWN && !advice->node->pause.active) {
        const int64_t whole_minutes = max64((causes.recovery_time + MINUTE - 1) / MINUTE, 1);
        TEXT_FORMAT(text, "Its readings are good again. If they stay so, this ends in about %s.",
                    phrase_span(whole_minutes * MINUTE).text);
        add_step(advice, text, NULL);
        return;
    }
    advise_repair(advice, verdict->action);
    if (verdict->action != ACTION_WATCH && causes.any_needs_clear)
        add_gpu_step(advice, "After that, clear the finding:", "clear");
    else if (verdict->action == ACTION_WATCH && gpu_needs_burn(advice->gpu))
        add_gpu_step(advice, "Keep the GPU in service. Once it is idle, burn it in:", "burn");
    else if (verdict->action == ACTION_WATCH)
        add_gpu_step(advice, "Keep the GPU in service, and watch whether this recurs:", "history");
    if (causes.longest_period == NEVER)
        return;
    TEXT_FORMAT(text, "This ends by itself once the readings have been good for %s.",
                phrase_span(causes.longest_period).text);
    add_step(advice, text, NULL);
    if (advice->node->pause.active)
        advise_resume(advice);
}

static void advise_gpu(struct advice *advice) {
    const struct verdict *verdict = &advice->gpu->published.verdict;
    const enum state state = reason_state(verdict->reason);
    if (advice->node->advice_mode != ADVICE_DAEMON)
        advise_without_daemon(advice, verdict);
    else if (state == STATE_FAILED && retest_is_due(&advice->gpu->health.findings))
        advise_retest(advice, verdict->action);
    else if (state == STATE_FAILED)
        advise_failed(advice, verdict);
    else if (verdict->reason == REASON_JOB_WRONG_RESULT)
        advise_job_wrong_result(advice);
    else if (state == STATE_DEGRADED)
        advise_degraded(advice, verdict);
    else if (verdict->reason == REASON_VERDICTS_LOST)
        advise_lost_verdicts(advice);
    else if (verdict->reason == REASON_PAUSED)
        advise_resume(advice);
    else
        advise_repair(advice, verdict->action);
}

static void advise_displaced_cards(struct advice *advice) {
    FOR_EACH_GPU (gpu, advice->node) {
        if (!gpu_is_displaced(advice->node, gpu) || advice->node->advice_mode != ADVICE_DAEMON)
            continue;
        char command[MESSAGE_SIZE] = "gpuvet clear --all";
        if (*gpu->identity.uuid)
            TEXT_FORMAT(command, "gpuvet clear --gpu %s", gpu->identity.uuid);
        add_step(advice, "Or, if the card was taken out for good, forget it:", command);
    }
}

// Adds the steps for a problem of the whole node: too few GPUs, or a driver event that belongs to
// no single GPU, such as a switch's error.
static void advise_node_finding(struct advice *advice, const struct finding *finding) {
    const struct node *node = advice->node;
    const struct verdict verdict = finding_verdict(finding, node->settings.ignore);
    if (verdict.action == ACTION_NONE)
        return;
    if (finding->kind == FINDING_MISSING) {
        add_step(advice,
                 "Reboot the node. If hardware is still missing, check its seating and "
                 "power, and the number that is expected.",
                 NULL);
        advise_displaced_cards(advice);
    } else if (reason_state(verdict.reason) != STATE_FAILED) {
        add_step(advice, "Keep the node in service, and watch whether this recurs.", NULL);
    } else {
        if (verdict.action == ACTION_CHECK_SOFTWARE)
            advise_doctor(advice);
        else if (verdict.action == ACTION_REPLACE)
            add_step(advice, "Drain the node, and send its vendor the kernel's log.", NULL);
        else
            advise_reboot(advice);
        // Only `clear --all` dismisses a problem of the node. It would also dismiss the GPUs' own
        // failures, so suggest it only if there are none.
        if (node->advice_mode != ADVICE_DAEMON)
            return;
        if (!any_gpu_has_failure(node))
            add_step(advice, "If the node's finding is still open after the repair, clear it:",
                     "gpuvet clear --all");
        else if (finding->escalated)
            add_step(advice, "Clear the node's finding only after every GPU is repaired.", NULL);
    }
}

json_t *advice_for_gpu(const struct node *node, const struct gpu *gpu, struct moment now) {
    struct advice advice = {json_array(), node, gpu, now};
    advise_gpu(&advice);
    for (size_t i = 0; i < json_array_size(advice.steps); i++)
        json_object_del(json_array_get(advice.steps, i), "gpus");
    return advice.steps;
}

json_t *advice_for_node(const struct node *node, const struct ranking *ranking, struct moment now) {
    struct advice advice = {json_array(), node, NULL, now};
    FOR_EACH_FINDING (finding, &node->findings)
        advise_node_finding(&advice, finding);
    if (ranking->count == 0 && *node->lost_verdicts)
        advise_lost_verdicts(&advice);
    else if (ranking->count == 0 && node->pause.active)
        advise_resume(&advice);
    else if (ranking->count == 0 && node->verdict.action == ACTION_CHECK_SOFTWARE)
        advise_doctor(&advice);
    for (int32_t i = 0; i < ranking->count; i++) {
        advice.gpu = ranking->gpus[i];
        advise_gpu(&advice);
    }
    return advice.steps;
}
