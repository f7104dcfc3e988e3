#include "monitor/workers/probing.h"

#include <errno.h>

DEFINE_NAMES(outcome_names, "pass", "fail", "timeout", "error", "interrupted", "skipped");

// clang-format off
DEFINE_RECORD(burn_origin_record, struct burn_origin,
    FIELD_NAMED("planned_seconds", struct burn_origin, seconds, FIELD_REAL),
    FIELD(struct burn_origin, phase, FIELD_TEXT),
    FIELD(struct burn_origin, temperature_celsius, FIELD_REAL),
    FIELD(struct burn_origin, peer, FIELD_TEXT));
// clang-format on

void round_begin(struct round *round, const struct round_plan *plan, struct moment now) {
    *round = (struct round){.plan = *plan,
                            .started = now,
                            .running = UNKNOWN,
                            .ending = ENDING_DONE,
                            .aborted_in = UNKNOWN};
    round->device = (struct device_message){.warp_size = UNKNOWN, .units = UNKNOWN};
    record_init(&measurements_record, &round->measurements);
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++) {
        record_init(&probe_report_record, &round->probes[probe]);
        round->probes[probe].probe = probe;
    }
}

static bool probe_is_pending(const struct round *round, enum probe_id probe) {
    return round->has_device && (round->plan.probes & ~round->reported & PROBE_BIT(probe));
}

static int add_probe_report(struct round *round, const struct probe_report *report) {
    const bool invalid_pass =
        report->result == RESULT_PASS && (report->cases <= 0 || report->units_wrong > 0);
    if (!probe_is_pending(round, report->probe) || invalid_pass)
        return -EBADMSG;
    round->probes[report->probe] = *report;
    round->reported |= PROBE_BIT(report->probe);
    if (round->running == (int32_t)report->probe)
        round->running = UNKNOWN;
    return 0;
}

int round_add_message(struct round *round, const struct message *message) {
    if (round->has_end)
        return -EBADMSG;
    const bool is_first = !round->has_started;
    round->has_started = true;
    switch (message->type) {
    case MESSAGE_STARTED:
        return is_first ? 0 : -EBADMSG;
    case MESSAGE_DEVICE:
        if (round->has_device || message->device.units <= 0)
            return -EBADMSG;
        round->device = message->device;
        round->has_device = true;
        return 0;
    case MESSAGE_STEP:
        // Only a probe without a result may be running, except in a burn (a long stress test),
        // which may go on with a probe after reporting it.
        if (!probe_is_pending(round, message->step.probe) &&
            !(round->burn.seconds > 0 && (round->reported & PROBE_BIT(message->step.probe))))
            return -EBADMSG;
        round->running = (int32_t)message->step.probe;
        if (message->step.unvalidated)
            round->unvalidated |= PROBE_BIT(message->step.probe);
        return 0;
    case MESSAGE_PROBE:
        return add_probe_report(round, &message->probe);
    case MESSAGE_MEASUREMENTS:
        round->measurements = message->measurements;
        return 0;
    case MESSAGE_END:
        round->end = message->end;
        round->has_end = true;
        return 0;
    default:
        return -EBADMSG;
    }
}

void round_set_ending(struct round *round, enum ending ending, const char *format, ...) {
    // Format into a copy, because one of the arguments may be `round->message` itself.
    char message[MESSAGE_SIZE];
    TEXT_FORMAT_VARARGS(message, sizeof message, format);
    TEXT_SET(round->message, message);
    round->ending = ending;
}

bool round_aborted(const struct round *round) {
    return round->ending == ENDING_HUNG || round->ending == ENDING_CRASHED ||
           round->ending == ENDING_DRIVER_ERROR;
}

enum outcome round_outcome(const struct round *round) {
    static const enum outcome outcomes[] = {
        [ENDING_DONE] = OUTCOME_PASS,
        [ENDING_HUNG] = OUTCOME_TIMEOUT,
        [ENDING_CRASHED] = OUTCOME_ERROR,
        [ENDING_DRIVER_ERROR] = OUTCOME_ERROR,
        [ENDING_MISSING] = OUTCOME_ERROR,
        [ENDING_UNSUPPORTED] = OUTCOME_SKIPPED,
        [ENDING_PERMISSION_DENIED] = OUTCOME_SKIPPED,
        [ENDING_YIELDED] = OUTCOME_INTERRUPTED,
        [ENDING_HOST_ERROR] = OUTCOME_INTERRUPTED,
        [ENDING_SKIPPED] = OUTCOME_SKIPPED,
    };
    return round_probes_with(round, RESULT_FAIL) ? OUTCOME_FAIL : outcomes[round->ending];
}

enum probe_result round_probe_result(const struct round *round, enum probe_id probe) {
    const enum probe_result result = round->probes[probe].result;
    if (result == RESULT_SKIPPED && round_aborted(round) && round->aborted_in == (int32_t)probe)
        return round->ending == ENDING_HUNG ? RESULT_TIMEOUT : RESULT_ERROR;
    // If the round was given up because of a job, the job may have caused the error, so do not
    // report it.
    if (round->ending == ENDING_YIELDED && (result == RESULT_ERROR || result == RESULT_TIMEOUT))
        return RESULT_SKIPPED;
    return result;
}

probe_set round_probes_with(const struct round *round, enum probe_result result) {
    probe_set found = 0;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (round_probe_result(round, probe) == result)
            found |= PROBE_BIT(probe);
    return found & round->plan.probes;
}

probe_set round_wrong_non_advisory_probes(const struct round *round) {
    probe_set wrong = round_probes_with(round, RESULT_FAIL) & ~round->plan.advisory;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (round->probes[probe].advisory)
            wrong &= ~PROBE_BIT(probe);
    return wrong;
}

bool round_aborted_non_advisory(const struct round *round) {
    const probe_set suspects =
        round->aborted_in == UNKNOWN ? round->plan.probes : PROBE_BIT(round->aborted_in);
    return round_aborted(round) && (suspects & ~round->plan.advisory & ~round->unvalidated);
}

probe_set round_probes_left_out(const struct round *round) {
    // Probes that are not yet validated on this hardware run last. If one of them hangs or crashes,
    // the probes after it are not required.
    if (round_aborted(round) && round->aborted_in != UNKNOWN &&
        (round->unvalidated & PROBE_BIT(round->aborted_in)))
        return 0;
    // While a job runs on a linked GPU (the same hive), the worker skips on purpose the probes that
    // could reset that GPU too.
    const probe_set declined = round->plan.hive_busy ? round->reported : 0;
    return round_probes_with(round, RESULT_SKIPPED) & ~declined & ~round->plan.advisory;
}
