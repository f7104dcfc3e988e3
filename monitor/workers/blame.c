#include "monitor/workers/blame.h"

#include <signal.h>
#include <string.h>

static void break_down(struct round *round, enum ending ending, int32_t probe, const char *what,
                       const char *detail) {
    round->aborted_in = probe;
    if (probe != UNKNOWN)
        round_set_ending(round, ending, "in %s, %s %s", name_of(&probe_names, probe), what, detail);
    else if (!round->has_device)
        round_set_ending(round, ending, "while opening the GPU, %s %s", what, detail);
    else
        round_set_ending(round, ending, "%s %s", what, detail);
}

static void take_ending(struct round *round) {
    const char *cause = *round->end.message ? round->end.message : "the worker gave no cause";
    const probe_set errors = round_probes_with(round, RESULT_ERROR);
    switch (round->end.ending) {
    case ENDING_MISSING:
        round_set_ending(round, ENDING_MISSING, "%s", cause);
        break;
    case ENDING_UNSUPPORTED:
        round_set_ending(round, ENDING_UNSUPPORTED, "%s", cause);
        break;
    case ENDING_PERMISSION_DENIED:
        round_set_ending(round, ENDING_PERMISSION_DENIED, "%s", cause);
        break;
    case ENDING_OUT_OF_MEMORY:
        round_set_ending(round, ENDING_YIELDED, "too little memory is free to probe: %s", cause);
        break;
    default:
        break_down(round, ENDING_DRIVER_ERROR,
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

// For a worker that says that it is done. How it then leaves is the runtime's affair.
static void take_whole_reply(struct round *round) {
    const probe_set errors =
        round_probes_with(round, RESULT_ERROR) | round_probes_with(round, RESULT_TIMEOUT);
    const bool wrong = round_probes_with(round, RESULT_FAIL);
    if (round->reported != round->plan.probes || (has_wrong_unit(&round->measurements) && !wrong)) {
        break_down(round, ENDING_CRASHED, UNKNOWN, "the worker",
                   "sent a reply that does not add up");
    } else if (errors) {
        const struct probe_report *report = &round->probes[first_probe(errors)];
        break_down(round, report->result == RESULT_ERROR ? ENDING_DRIVER_ERROR : ENDING_HUNG,
                   (int32_t)report->probe, "the driver reported an error:", report->message);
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

// No fault of a GPU raises these. An operator, a service manager, a limit or the OOM killer does.
static bool was_ended_from_outside(const struct process_end *end) {
    static const int signals[] = {SIGKILL, SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (end->fate == FATE_SIGNALLED && end->code == signals[i])
            return true;
    return end->fate == FATE_SUSPENDED;
}

// A runtime that the host denies memory, as under a job's limit on address space, aborts.
static bool ran_out_of_memory(const struct process_end *end) {
    return end->fate == FATE_SIGNALLED && end->code == SIGABRT &&
           (strstr(end->last_words, "std::bad_alloc") ||
            strstr(end->last_words, "Cannot allocate memory"));
}

void round_classify_worker_end(struct round *round, const struct process_end *end) {
    char how[MESSAGE_SIZE];
    process_describe_end(end, how);
    if (round->has_end && round->end.ending != ENDING_DONE)
        take_ending(round);
    else if (round->has_end && end->fate != FATE_GARBLED)
        take_whole_reply(round);
    else if (end->fate == FATE_CANCELLED)
        round_set_ending(round, ENDING_YIELDED, "the round was stopped");
    else if (was_ended_from_outside(end) || ran_out_of_memory(end))
        round_set_ending(round, ENDING_HOST_ERROR, "the worker %s%s", how,
                         end->code == SIGKILL || end->code == SIGABRT
                             ? "; the host may be short of memory"
                             : "");
    else if (!round->has_started)
        round_set_ending(
            round, ENDING_UNSUPPORTED,
            "the worker cannot start, so reinstall gpuvet or the GPU runtime that it was "
            "built for: it %s",
            how);
    else if (end->fate == FATE_TIMED_OUT)
        break_down(round, ENDING_HUNG, round->running, "the GPU", how);
    else
        break_down(round, ENDING_CRASHED, round->running, "the worker", how);

    if (round->plan.beside_job && round_needs_diagnosis(round))
        round_set_ending(round, ENDING_YIELDED, "a job had the GPU (%s)", round->message);
}

bool round_needs_diagnosis(const struct round *round) {
    return (round_aborted(round) || round->ending == ENDING_MISSING) &&
           !round_wrong_non_advisory(round);
}

static const char *excuse_in(const struct scene *scene) {
    if (!scene->inspected)
        return "the round was stopped before its cause was known";
    if (scene->busy)
        return "a job took the GPU during the round";
    if (scene->hive_was_reset)
        return "another GPU reset its hive during the round";
    return scene->host_trouble;
}

void round_diagnose(struct round *round, const struct scene *scene) {
    const char *excuse = excuse_in(scene);
    if (!excuse)
        return;
    // A hung GPU that keeps its killed worker's memory looks just like one that a job has taken.
    if (!scene->inspected || (scene->busy && scene->owner_unseen))
        round->doubt = round->ending == ENDING_HUNG && round_aborted_non_advisory(round)
                           ? DOUBT_HUNG
                           : DOUBT_BROKE;
    round_set_ending(round, ENDING_YIELDED, "%s (%s)", excuse, round->message);
}

bool round_blames_gpu_for_stuck_worker(const struct round *round) {
    if (round_aborted(round))
        return round_aborted_non_advisory(round);
    return round->has_started && (round->plan.probes & ~round->plan.advisory);
}
