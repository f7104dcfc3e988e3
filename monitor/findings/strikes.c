#include "monitor/findings/strikes.h"

#include <math.h>
#include <string.h>

static bool is_one_flipped_bit(const struct evidence *evidence) {
    return __builtin_popcountll(strtoull(evidence->expected, NULL, 16) ^
                                strtoull(evidence->actual, NULL, 16)) == 1;
}

// Whether a wrong result suggests the driver or toolchain: all units were wrong, or the `launch`
// probe failed on no unit in particular. As the first probe, `launch` also meets bad memory, so a
// single flipped bit there points to the hardware.
bool strike_points_to_software(const struct strike *strike) {
    const bool all_wrong = strike->units_wrong >= strike->units;
    const bool bad_launch = strcmp(strike->probe, name_of(&probe_names, PROBE_launch)) == 0 &&
                            strike->evidence.unit == UNKNOWN &&
                            (all_wrong || !is_one_flipped_bit(&strike->evidence));
    return strike->kind == FINDING_WRONG_RESULT && (bad_launch || (strike->units > 1 && all_wrong));
}

void strike_set_burn(struct strike *strike, const struct burn_origin *burn) {
    strike->burn = *burn;
    TEXT_APPEND(strike->message, "; a burn found it");
    if (*burn->phase)
        TEXT_APPEND(strike->message, " in its %s phase", burn->phase);
    if (isfinite(burn->temperature_celsius))
        TEXT_APPEND(strike->message, ", at %.0f °C", burn->temperature_celsius);
}

static void describe_wrong_result(struct strike *strike) {
    const struct evidence *evidence = &strike->evidence;
    char extent[96] = "", where[64] = "";
    if (strike->units > 1 && strike->units_wrong >= strike->units)
        TEXT_FORMAT(extent, " on all %d units, which points to the driver or the toolchain",
                    strike->units);
    else if (strike_points_to_software(strike))
        TEXT_SET(extent, " on no unit in particular, which points to the driver or the toolchain");
    else if (strike->units_wrong > 0)
        TEXT_FORMAT(extent, " on %d of %d unit%s", strike->units_wrong, strike->units,
                    strike->units == 1 ? "" : "s");
    if (evidence->unit != UNKNOWN && evidence->lane != UNKNOWN)
        TEXT_FORMAT(where, " (unit %d, lane %d)", evidence->unit, evidence->lane);
    else if (evidence->unit != UNKNOWN)
        TEXT_FORMAT(where, " (unit %d)", evidence->unit);
    TEXT_FORMAT(strike->message, "%s gave a wrong result%s%s", strike->probe, extent, where);
}

static void strike_set_wrong_result(struct strike *strike, const struct probe_report *report) {
    strike->kind = FINDING_WRONG_RESULT;
    strike->units_wrong = report->units_wrong;
    strike->evidence = report->evidence;
    TEXT_SET(strike->probe, name_of(&probe_names, (int)report->probe));
    describe_wrong_result(strike);
}

static void strike_set_abort(struct strike *strike, const struct round *round) {
    strike->kind = round->ending == ENDING_HUNG      ? FINDING_HUNG
                   : round->ending == ENDING_CRASHED ? FINDING_CRASHED
                                                     : FINDING_DRIVER_ERROR;
    if (round->aborted_in != UNKNOWN)
        TEXT_SET(strike->probe, name_of(&probe_names, round->aborted_in));
    TEXT_SET(strike->message, round->message);
}

bool strike_from_round(const struct round *round, struct moment now, struct strike *strike) {
    *strike = (struct strike){.at = now, .units_wrong = UNKNOWN};
    record_init(&evidence_record, &strike->evidence);
    strike->round_started = round->started.wall;
    strike->round_duration = round->duration;
    strike->level = round->plan.level;
    strike->seed = round->plan.seed;
    strike->units = round->device.units;

    const probe_set wrong = round_probes_with(round, RESULT_FAIL);
    const probe_set wrong_non_advisory = round_wrong_non_advisory_probes(round);
    const bool aborted_non_advisory = round_aborted_non_advisory(round);
    strike->advisory = !wrong_non_advisory && !aborted_non_advisory;
    if (wrong_non_advisory)
        strike_set_wrong_result(strike, &round->probes[first_probe(wrong_non_advisory)]);
    else if (wrong && !aborted_non_advisory)
        strike_set_wrong_result(strike, &round->probes[first_probe(wrong)]);
    else if (round_aborted(round))
        strike_set_abort(strike, round);
    if (round->burn.seconds > 0)
        strike_set_burn(strike, &round->burn);
    return wrong || round_aborted(round);
}

void strike_to_round(const struct strike *strike, struct round *round) {
    static const enum ending endings[] = {
        [FINDING_WRONG_RESULT] = ENDING_DONE,
        [FINDING_HUNG] = ENDING_HUNG,
        [FINDING_CRASHED] = ENDING_CRASHED,
        [FINDING_DRIVER_ERROR] = ENDING_DRIVER_ERROR,
    };
    const struct round_plan plan = {.level = strike->level, .seed = strike->seed};
    round_begin(round, &plan, (struct moment){.wall = strike->round_started});
    round->duration = strike->round_duration;
    round_set_ending(round, endings[strike->kind], "%s", strike->message);

    const int probe = name_find(&probe_names, strike->probe);
    if (probe < 0)
        return;
    round->plan.probes = PROBE_BIT(probe);
    if (strike->kind != FINDING_WRONG_RESULT) {
        round->aborted_in = probe;
        return;
    }
    round->reported = PROBE_BIT(probe);
    round->probes[probe].result = RESULT_FAIL;
    round->probes[probe].units_wrong = strike->units_wrong;
    round->probes[probe].evidence = strike->evidence;
}

static bool is_wrong_result(const struct strike *strike) {
    return strike->kind == FINDING_WRONG_RESULT;
}

static void remove_at(struct strikes *strikes, int32_t at) {
    strikes->count--;
    memmove(&strikes->list[at], &strikes->list[at + 1],
            (size_t)(strikes->count - at) * sizeof *strikes->list);
}

void strikes_add(struct strikes *strikes, const struct strike *strike) {
    int32_t alike = 0;
    for (int32_t i = strikes->count - 1; i >= 0; i--) {
        const struct strike *old = &strikes->list[i];
        if (old->advisory == strike->advisory && is_wrong_result(old) == is_wrong_result(strike) &&
            ++alike >= STRIKES_TO_FAIL)
            remove_at(strikes, i);
    }
    if (strikes->count < MAX_STRIKES)
        strikes->list[strikes->count++] = *strike;
}

int32_t strikes_count(const struct strikes *strikes, bool advisory) {
    int32_t count = 0;
    for (int32_t i = 0; i < strikes->count; i++)
        count += strikes->list[i].advisory == advisory;
    return count;
}

const struct strike *strikes_latest(const struct strikes *strikes, bool advisory) {
    for (int32_t i = strikes->count - 1; i >= 0; i--)
        if (strikes->list[i].advisory == advisory)
            return &strikes->list[i];
    return NULL;
}

static int32_t strike_severity(const struct strike *strike) {
    return 2 * !strike->advisory + is_wrong_result(strike);
}

const struct strike *strikes_worst(const struct strikes *strikes) {
    const struct strike *best = NULL;
    for (int32_t i = 0; i < strikes->count; i++)
        if (!best || strike_severity(&strikes->list[i]) >= strike_severity(best))
            best = &strikes->list[i];
    return best;
}

const struct strike *strikes_find_cause(const struct strikes *strikes, enum finding_kind kind) {
    if (kind == FINDING_INTERMITTENT)
        return strikes_worst(strikes);
    if (kind == FINDING_ADVISORY)
        return strikes_latest(strikes, true);
    for (int32_t i = strikes->count - 1; i >= 0; i--)
        if (strikes->list[i].kind == kind && !strikes->list[i].advisory)
            return &strikes->list[i];
    return NULL;
}

int32_t strikes_severity(const struct strikes *strikes) {
    if (strikes->count == 0)
        return 0;
    // Scores compare first by whether the GPU has failed enough rounds to be taken out of service,
    // then by its worst failed round, then by the number of them.
    const bool enough = strikes_count(strikes, false) >= STRIKES_TO_FAIL;
    return (4 * enough + strike_severity(strikes_worst(strikes))) * MAX_STRIKES + strikes->count;
}

static int64_t strike_expiry(const struct strike *strike, bool failed) {
    return failed && !strike->advisory ? NEVER : time_after(strike->at.steady, STRIKE_LIFE);
}

void strikes_expire(struct strikes *strikes, bool failed, int64_t now) {
    for (int32_t i = strikes->count - 1; i >= 0; i--)
        if (strike_expiry(&strikes->list[i], failed) <= now)
            remove_at(strikes, i);
}

int64_t strikes_next_expiry(const struct strikes *strikes, bool failed) {
    int64_t next = NEVER;
    for (int32_t i = 0; i < strikes->count; i++)
        next = min64(next, strike_expiry(&strikes->list[i], failed));
    return next;
}

void strikes_forget(struct strikes *strikes, enum close_reason why) {
    for (int32_t i = strikes->count - 1; i >= 0; i--)
        if (kind_is_closed_by(strikes->list[i].kind, why))
            remove_at(strikes, i);
}
