#include "monitor/workers/probing.h"

#include <errno.h>

DEFINE_NAMES(outcome_names, "pass", "fail", "timeout", "error", "interrupted", "skipped");

void round_begin(struct round *round, const struct round_plan *plan, struct moment now) {
    *round = (struct round){.plan = *plan, .started = now, .running = UNKNOWN, .broke_in = UNKNOWN};
    round->device = (struct device_message){.warp_size = UNKNOWN, .units = UNKNOWN};
    record_init(&measurements_record, &round->measurements);
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++) {
        record_init(&probe_report_record, &round->probes[probe]);
        round->probes[probe].probe = probe;
    }
}

static bool is_awaited(const struct round *round, enum probe_id probe) {
    return round->has_device && (round->plan.probes & ~round->reported & PROBE_BIT(probe));
}

static int take_report(struct round *round, const struct probe_report *report) {
    const bool hollow_pass =
        report->result == RESULT_PASS && (report->cases <= 0 || report->units_wrong > 0);
    if (!is_awaited(round, report->probe) || hollow_pass)
        return -EBADMSG;
    round->probes[report->probe] = *report;
    round->reported |= PROBE_BIT(report->probe);
    if (round->running == (int32_t)report->probe)
        round->running = UNKNOWN;
    return 0;
}

int round_take_message(struct round *round, const struct message *message) {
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
        if (!is_awaited(round, message->step.probe))
            return -EBADMSG;
        round->running = (int32_t)message->step.probe;
        if (message->step.unproven)
            round->unproven |= PROBE_BIT(message->step.probe);
        return 0;
    case MESSAGE_PROBE:
        return take_report(round, &message->probe);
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

void round_finish(struct round *round, enum finish finish, const char *format, ...) {
    char message[MESSAGE_SIZE]; // an argument may be the round's own message
    va_list values;
    va_start(values, format);
    text_vformat(message, sizeof message, format, values);
    va_end(values);
    TEXT_SET(round->message, message);
    round->finish = finish;
}

bool round_broke(const struct round *round) {
    return round->finish == FINISH_HUNG || round->finish == FINISH_CRASHED ||
           round->finish == FINISH_DRIVER_ERROR;
}

enum outcome round_outcome(const struct round *round) {
    static const enum outcome outcomes[] = {
        [FINISH_COMPLETE] = OUTCOME_PASS,         [FINISH_HUNG] = OUTCOME_TIMEOUT,
        [FINISH_CRASHED] = OUTCOME_ERROR,         [FINISH_DRIVER_ERROR] = OUTCOME_ERROR,
        [FINISH_MISSING] = OUTCOME_ERROR,         [FINISH_UNSUPPORTED] = OUTCOME_SKIPPED,
        [FINISH_DENIED] = OUTCOME_SKIPPED,        [FINISH_YIELDED] = OUTCOME_INTERRUPTED,
        [FINISH_DISTURBED] = OUTCOME_INTERRUPTED, [FINISH_SKIPPED] = OUTCOME_SKIPPED,
    };
    return round_probes_with(round, RESULT_FAIL) ? OUTCOME_FAIL : outcomes[round->finish];
}

enum probe_result round_probe_result(const struct round *round, enum probe_id probe) {
    const enum probe_result result = round->probes[probe].result;
    if (result == RESULT_SKIPPED && round_broke(round) && round->broke_in == (int32_t)probe)
        return round->finish == FINISH_HUNG ? RESULT_TIMEOUT : RESULT_ERROR;
    // An error that a job caused is none of the GPU's.
    if (round->finish == FINISH_YIELDED && (result == RESULT_ERROR || result == RESULT_TIMEOUT))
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

probe_set round_wrong_non_advisory(const struct round *round) {
    probe_set wrong = round_probes_with(round, RESULT_FAIL) & ~round->plan.advisory;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        if (round->probes[probe].advisory)
            wrong &= ~PROBE_BIT(probe);
    return wrong;
}

bool round_broke_non_advisory(const struct round *round) {
    const probe_set suspects =
        round->broke_in == UNKNOWN ? round->plan.probes : PROBE_BIT(round->broke_in);
    return round_broke(round) && (suspects & ~round->plan.advisory & ~round->unproven);
}

probe_set round_left_out(const struct round *round) {
    const bool unproven =
        round->broke_in != UNKNOWN && (round->unproven & PROBE_BIT(round->broke_in));
    return round_broke(round) && !unproven ? round_probes_with(round, RESULT_SKIPPED) : 0;
}
