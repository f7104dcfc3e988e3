#include "monitor/findings/retest.h"

#include <math.h>
#include <string.h>

#include "monitor/phrase.h"

DEFINE_NAMES(compared_with_names, "nothing", "peers", "record");

// How many failed rounds of one kind a GPU must repeat to return to service. Without a limit, each
// round requested on a failed GPU would add one.
enum { MAX_SEEDS_OF_A_KIND = 3 };

#define FOR_EACH_RETEST(each, retests)                                                             \
    for (__typeof__ (&(retests)->list[0])(each) = (retests)->list;                                 \
         (each) < (retests)->list + (retests)->count; (each)++)

static bool is_burn(const struct retest *retest) {
    return retest->burn_seconds > 0;
}

static struct retest any_full_round(enum finding_kind kind) {
    return (struct retest){.kind = kind, .level = LEVEL_FULL, .seed = UNKNOWN};
}

static void add(struct retests *retests, const struct retest *retest) {
    int32_t seeds = 0;
    FOR_EACH_RETEST (old, retests) {
        if (old->kind != retest->kind || old->level != retest->level ||
            is_burn(old) != is_burn(retest))
            continue;
        if (old->seed == retest->seed && strcmp(old->probe, retest->probe) == 0 &&
            strcmp(old->peer, retest->peer) == 0) {
            old->burn_seconds = fmax(old->burn_seconds, retest->burn_seconds);
            old->comparison = (int32_t)max64(old->comparison, retest->comparison);
            return;
        }
        seeds += old->seed != UNKNOWN && retest->seed != UNKNOWN;
    }
    if (seeds < MAX_SEEDS_OF_A_KIND && retests->count < MAX_RETESTS)
        retests->list[retests->count++] = *retest;
}

void retests_add_full_round(struct retests *retests, enum finding_kind kind) {
    const struct retest retest = any_full_round(kind);
    add(retests, &retest);
}

void retests_add_strike(struct retests *retests, enum finding_kind kind,
                        const struct strike *strike) {
    struct retest retest = any_full_round(kind);
    if (strike->burn.seconds > 0) {
        retest.burn_seconds = strike->burn.seconds;
        TEXT_SET(retest.peer, strike->burn.peer);
    } else if (strike->seed != UNKNOWN) {
        retest.level = strike->level;
        retest.seed = strike->seed;
    }
    if (strike->kind == kind || strike->kind == FINDING_WRONG_RESULT)
        TEXT_SET(retest.probe, strike->probe);
    add(retests, &retest);
}

// For each measurement that stayed slow, requires a test round at normal speed before the GPU
// returns to service. The normal figure is copied, since the GPUs it came from may be gone by then.
void retests_add_slowness(struct retests *retests, const struct speed *speed) {
    for (const struct gauge *gauge = speed->gauges; gauge < speed->gauges + speed->gauge_count;
         gauge++) {
        struct retest retest = {
            .kind = FINDING_SLOW, .level = gauge->level, .seed = UNKNOWN, .usual = gauge->usual};
        TEXT_SET(retest.probe, gauge->name);
        if (gauge->low.rounds >= ROUNDS_TO_DEGRADE && gauge->usual > 0)
            add(retests, &retest);
    }
}

void retests_add_slow_burn(struct retests *retests, enum finding_kind kind, double seconds,
                           enum compared_with comparison) {
    struct retest retest = any_full_round(kind);
    retest.burn_seconds = seconds;
    retest.comparison = (int32_t)comparison;
    add(retests, &retest);
}

void retests_add_all(struct retests *retests, const struct retests *more) {
    FOR_EACH_RETEST (retest, more)
        add(retests, retest);
}

bool retest_is_due(const struct findings *findings) {
    return findings->needs_retest && !findings_failures(findings);
}

// Returns the kinds of failure that still keep the GPU out of service, but have no specific test
// listed in `retests`.
static kind_set kinds_without_retests(const struct retests *retests,
                                      const struct findings *findings) {
    kind_set kinds = findings->needs_retest;
    FOR_EACH_RETEST (retest, retests)
        kinds &= ~KIND_BIT(retest->kind);
    return kinds;
}

// Chooses the next test round that the GPU must pass to return to service, or returns false if none
// is due. Rounds with a fixed seed go first, since one may also satisfy a need for any full round.
bool retests_next_round(const struct retests *retests, const struct findings *findings,
                        struct retest *round) {
    if (!retest_is_due(findings))
        return false;
    const struct retest *next = NULL;
    FOR_EACH_RETEST (retest, retests)
        if (!is_burn(retest) && (findings->needs_retest & KIND_BIT(retest->kind)) &&
            (!next || (next->seed == UNKNOWN && retest->seed != UNKNOWN)))
            next = retest;
    const kind_set others = kinds_without_retests(retests, findings);
    if (next || others)
        *round = next ? *next : any_full_round(worst_kind(others));
    return next || others;
}

bool retests_find_burn(const struct retests *retests, struct retest *burn) {
    *burn = (struct retest){.seed = UNKNOWN};
    FOR_EACH_RETEST (retest, retests) {
        burn->burn_seconds = fmax(burn->burn_seconds, retest->burn_seconds);
        burn->comparison = (int32_t)max64(burn->comparison, retest->comparison);
        if (*retest->peer)
            TEXT_SET(burn->peer, retest->peer);
    }
    return is_burn(burn);
}

bool retests_have_round(const struct retests *retests, const struct findings *findings,
                        enum level level, int64_t seed) {
    FOR_EACH_RETEST (retest, retests)
        if ((findings->needs_retest & KIND_BIT(retest->kind)) && retest->level == level &&
            retest->seed == seed && seed != UNKNOWN)
            return true;
    return false;
}

static bool is_repeated_by(const struct retest *retest, const struct retest_attempt *attempt) {
    const struct round_plan *plan = &attempt->round->plan;
    if (attempt->burn || is_burn(retest))
        return attempt->burn && is_burn(retest);
    return plan->level == retest->level && (retest->seed == UNKNOWN || retest->seed == plan->seed);
}

// Returns the probes that `round` had to run to put the GPU back in service, and did not. After a
// wrong result, the probe that gave it must pass, whatever excuse it has for another result. A
// probe that has since been disabled, or made advisory (unable to fail a GPU), is not required.
static probe_set probes_left_out(const struct retest *retest, const struct round *round) {
    const int failed = retest->kind == FINDING_SLOW ? -1 : name_find(&probe_names, retest->probe);
    probe_set lacking = round_probes_with(round, RESULT_SKIPPED);
    if (retest->kind == FINDING_WRONG_RESULT || retest->kind == FINDING_INTERMITTENT)
        lacking = round->plan.probes & ~round_probes_with(round, RESULT_PASS);
    return round_probes_left_out(round) |
           (failed < 0 ? 0 : lacking & PROBE_BIT(failed) & ~round->plan.advisory);
}

// Formats `shortfall`. Always returns true, so that it can end a chain of conditions.
PRINTF_LIKE(2, 3) static bool falls_short(char shortfall[MESSAGE_SIZE], const char *format, ...) {
    TEXT_FORMAT_VARARGS(shortfall, MESSAGE_SIZE, format);
    return true;
}

static bool lacks_link(const struct burn_extent *burn, const char *peer) {
    for (int32_t i = 0; i < burn->untried.count; i++)
        if (strcmp(burn->untried.names[i], peer) == 0)
            return true;
    return !burn->any_link_passed;
}

static bool burn_falls_short(const struct retest *retest, const struct retest_attempt *attempt,
                             char shortfall[MESSAGE_SIZE]) {
    if (attempt->round->burn.seconds < retest->burn_seconds)
        return falls_short(shortfall, "its last burn was shorter than %s",
                           phrase_duration(retest->burn_seconds).text);
    if ((int32_t)attempt->burn->comparison < retest->comparison)
        return falls_short(shortfall, "its last burn did not compare its speed with %s",
                           retest->comparison == COMPARED_WITH_PEERS ? "a peer" : "a record");
    return *retest->peer && lacks_link(attempt->burn, retest->peer) &&
           falls_short(shortfall, "its last burn did not pass its link with %s", retest->peer);
}

// Whether a GPU that failed for slowness, or for units that its tests did not reach, has yet to
// show that this is over. If so, says why in `shortfall`. One bad round is enough to keep it out of
// service.
static bool round_falls_short(const struct retest *retest, const struct retest_attempt *attempt,
                              char shortfall[MESSAGE_SIZE]) {
    const bool for_speed = retest->kind == FINDING_SLOW;
    if (!for_speed && retest->kind != FINDING_PARTIAL_COVERAGE)
        return false;
    const struct streak *streak =
        for_speed ? speed_slowness(attempt->speed) : &attempt->speed->uncovered;
    if (streak->rounds > 0)
        return falls_short(shortfall, "in its last round, %s", streak->message);
    if (round_outcome(attempt->round) != OUTCOME_PASS)
        return falls_short(shortfall, "its last round did not pass, so it was not timed");
    return for_speed && *retest->probe &&
           !speed_keeps_up(attempt->gpu, attempt->round, retest->probe, retest->usual) &&
           falls_short(shortfall, "its last round did not match the usual figure for %s, %.3g",
                       retest->probe, retest->usual);
}

static bool is_passed_by(const struct retest *retest, const struct retest_attempt *attempt,
                         char shortfall[MESSAGE_SIZE]) {
    if (!is_repeated_by(retest, attempt))
        return false;
    const probe_set left_out = probes_left_out(retest, attempt->round);
    if (left_out)
        return !falls_short(shortfall, "its last %s %s %s", attempt->burn ? "burn" : "round",
                            round_probes_with(attempt->round, RESULT_FAIL) &
                                    PROBE_BIT(first_probe(left_out))
                                ? "did not pass"
                                : "left out",
                            name_of(&probe_names, (int)first_probe(left_out)));
    return !(attempt->burn ? burn_falls_short : round_falls_short)(retest, attempt, shortfall);
}

bool retests_settle(struct retests *retests, struct findings *findings,
                    const struct retest_attempt *attempt, char shortfall[MESSAGE_SIZE]) {
    *shortfall = '\0';
    if (!retest_is_due(findings) || attempt->round->plan.beside_job)
        return false;
    for (kind_set kinds = kinds_without_retests(retests, findings); kinds; kinds &= kinds - 1)
        retests_add_full_round(retests, (enum finding_kind)__builtin_ctz(kinds));

    const int32_t before = retests->count;
    struct retest *kept = retests->list;
    kind_set passed = 0;
    FOR_EACH_RETEST (retest, retests) {
        if (is_passed_by(retest, attempt, shortfall))
            passed |= KIND_BIT(retest->kind);
        else
            *kept++ = *retest;
    }
    retests->count = (int32_t)(kept - retests->list);
    findings_end_retest(findings, passed & kinds_without_retests(retests, findings));
    return retests->count < before;
}
