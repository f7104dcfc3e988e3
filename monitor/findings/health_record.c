#include "monitor/findings/health_record.h"

#include <math.h>

#define STUCK_WORKER "its worker, process %d, cannot be killed"

void health_init(struct health_record *health) {
    *health = (struct health_record){.replay.seed = UNKNOWN, .last_pass = {UNKNOWN, UNKNOWN}};
    speed_init(&health->speed);
    counters_init(&health->counters);
}

bool health_is_worth_keeping(const struct health_record *health) {
    return health->findings.count > 0 || health->findings.needs_retest ||
           health->strikes.count > 0 || health->counters.marks.cleared_at != UNKNOWN;
}

void health_invalidate_pass(struct health_record *health) {
    health->pass_counts = false;
}

void health_note_pass(struct health_record *health, struct moment now) {
    health->last_pass = now;
    health->pass_counts = true;
    health->hang_unresolved = false;
}

void health_note_unexplained_failure(struct health_record *health, bool hung) {
    health_invalidate_pass(health);
    health->hang_unresolved |= hung;
}

bool health_has_failed_rounds(const struct health_record *health) {
    return findings_failures(&health->findings) & ROUND_FAILURES;
}

static kind_set replayed_kinds(const struct health_record *health) {
    return (findings_failures(&health->findings) | health->findings.needs_retest) & ROUND_FAILURES;
}

static bool needs_full_round(const struct replay *replay) {
    return replay->level == LEVEL_FULL || replay->seed == UNKNOWN || replay->then_full;
}

static void keep_replay(struct health_record *health, enum finding_kind kind,
                        struct replay replay) {
    const kind_set known = replayed_kinds(health);
    const bool full = needs_full_round(&replay) || (known && needs_full_round(&health->replay));
    if (!known || kind < worst_kind(known) || health->replay.seed == UNKNOWN)
        health->replay = replay;
    health->replay.then_full = full && health->replay.level != LEVEL_FULL;
}

static void add_strike(struct health_record *health, const struct strike *strike) {
    strikes_add(&health->strikes, strike);
    health_invalidate_pass(health);
    health->hang_unresolved = strike->kind == FINDING_HUNG && !strike->advisory;
}

void health_fail_by_strike(struct health_record *health, const struct strike *strike,
                           struct moment now) {
    add_strike(health, strike);
    struct replay replay = {.level = strike->level, .seed = strike->seed};
    TEXT_SET(replay.probe, strike->probe);
    keep_replay(health, strike->kind, replay);
    struct finding *finding =
        findings_open(&health->findings, strike->kind, now, "%s", strike->message);
    if (strike_points_to_software(strike))
        finding->action = ACTION_CHECK_SOFTWARE;
}

static bool is_retest_replay(const struct health_record *health, enum level level, int64_t seed) {
    return (health->findings.needs_retest & ROUND_FAILURES) && health->replay.level == level &&
           health->replay.seed == seed;
}

// A round that has failed a GPU before needs no second strike to fail it again.
void health_add_strike(struct health_record *health, const struct strike *strike,
                       struct moment now) {
    const bool failed = health_has_failed_rounds(health);
    strikes_expire(&health->strikes, failed, now.steady);
    if (!strike->advisory &&
        (failed || strikes_count(&health->strikes, false) + 1 >= STRIKES_TO_FAIL ||
         is_retest_replay(health, strike->level, strike->seed)))
        health_fail_by_strike(health, strike, now);
    else
        add_strike(health, strike);
}

// `clear` closes the finding, but the debt that it leaves keeps the GPU failed.
void health_note_stuck_worker(struct health_record *health, int32_t pid, struct moment now) {
    struct findings *findings = &health->findings;
    if (findings->needs_retest & KIND_BIT(FINDING_HUNG))
        return;
    const struct strike *strike = strikes_find_cause(&health->strikes, FINDING_HUNG);
    keep_replay(health, FINDING_HUNG,
                strike ? (struct replay){.level = strike->level, .seed = strike->seed}
                       : (struct replay){.level = LEVEL_FULL, .seed = UNKNOWN});
    findings_open(findings, FINDING_HUNG, now, STUCK_WORKER, pid)->action = ACTION_REBOOT;
}

bool health_wants_retest(const struct health_record *health) {
    return health->findings.needs_retest && !findings_failures(&health->findings);
}

static kind_set retested_by_replay(const struct health_record *health) {
    return health->replay.seed == UNKNOWN ? 0 : health->findings.needs_retest & ROUND_FAILURES;
}

struct replay health_next_retest(const struct health_record *health) {
    return retested_by_replay(health) ? health->replay
                                      : (struct replay){.level = LEVEL_FULL, .seed = UNKNOWN};
}

// A refusal shows that a call no longer breaks down, but nothing of what the probe would compute.
static probe_set blamed_and_left_out(const struct health_record *health,
                                     const struct round *round) {
    const int probe = name_find(&probe_names, health->replay.probe);
    probe_set left_out = round_probes_with(round, RESULT_SKIPPED);
    if (health->findings.needs_retest & KIND_BIT(FINDING_WRONG_RESULT))
        left_out |= round_probes_with(round, RESULT_UNSUPPORTED);
    return probe >= 0 && is_retest_replay(health, round->plan.level, round->plan.seed)
               ? left_out & PROBE_BIT(probe)
               : 0;
}

// A streak is too short to open its finding again at once, but is no sign of a repair either.
static const struct streak *relapse(const struct health_record *health) {
    const kind_set owed = health->findings.needs_retest;
    const struct streak *slowness = speed_slowness(&health->speed);
    if ((owed & KIND_BIT(FINDING_SLOW)) && slowness->rounds > 0)
        return slowness;
    const struct streak *uncovered = &health->speed.uncovered;
    return (owed & KIND_BIT(FINDING_PARTIAL_COVERAGE)) && uncovered->rounds > 0 ? uncovered : NULL;
}

bool health_try_retest(struct health_record *health, const struct round *round,
                       char shortfall[MESSAGE_SIZE]) {
    const struct round_plan *plan = &round->plan;
    *shortfall = '\0';
    if (!health_wants_retest(health) || plan->beside_job)
        return false;

    // A probe that the site has since turned off, or made advisory, keeps no GPU out.
    const probe_set left_out =
        (blamed_and_left_out(health, round) | round_left_out(round)) & ~plan->advisory;
    if (left_out)
        text_format(shortfall, MESSAGE_SIZE, "its last round left out %s",
                    name_of(&probe_names, (int)first_probe(left_out)));
    else if (relapse(health))
        text_format(shortfall, MESSAGE_SIZE, "in its last round, %s", relapse(health)->message);
    if (*shortfall)
        return false;

    const bool replayed = is_retest_replay(health, plan->level, plan->seed);
    if (replayed && health->replay.then_full)
        health->replay = (struct replay){.level = LEVEL_FULL, .seed = UNKNOWN};
    kind_set paid = replayed ? retested_by_replay(health) : 0;
    if (plan->level == LEVEL_FULL)
        paid |= health->findings.needs_retest & ~retested_by_replay(health);
    findings_end_retest(&health->findings, paid);
    return paid || replayed;
}

void health_check_telemetry(struct health_record *health, const struct telemetry *telemetry,
                            int64_t upgraded_at, struct moment now, int64_t uptime) {
    struct findings *findings = &health->findings;
    const kind_set before = findings_failures(findings);
    judge_telemetry(findings, &health->counters, telemetry, upgraded_at, now, uptime);
    if (findings_failures(findings) & ~before)
        health_invalidate_pass(health);
}

static void start_afresh(struct health_record *health, enum close_reason why) {
    findings_close_all(&health->findings, why);
    strikes_forget(&health->strikes, why);
    health_invalidate_pass(health);
    health->hang_unresolved = false;
}

void health_clear(struct health_record *health, bool force, int64_t uptime) {
    counters_clear(&health->counters, &health->findings, uptime);
    start_afresh(health, CLOSE_CLEAR);
    speed_init(&health->speed);
    if (force) {
        findings_end_retest(&health->findings, health->findings.needs_retest);
        health->counters.most_links_up = NAN;
    }
}

void health_reboot(struct health_record *health) {
    start_afresh(health, CLOSE_REBOOT);
    counters_reboot(&health->counters, &health->findings);
}

void health_change_driver(struct health_record *health) {
    start_afresh(health, CLOSE_OTHER_DRIVER);
}

void health_change_slot(struct health_record *health) {
    findings_close_all(&health->findings, CLOSE_OTHER_CARD);
    health_invalidate_pass(health);
    speed_init(&health->speed);
}

void health_inherit_slot(struct health_record *heir, const struct health_record *old) {
    const kind_set of_the_slot = KIND_BIT(FINDING_MISSING) | KIND_BIT(FINDING_FLAPPING);
    if ((findings_failures(&old->findings) | old->findings.needs_retest) & of_the_slot)
        findings_require_retest(&heir->findings, KIND_BIT(FINDING_MISSING));
    event_marks_inherit(&heir->counters.marks, &old->counters.marks);
}

void health_inherit(struct health_record *heir, const struct health_record *old) {
    if (replayed_kinds(old))
        keep_replay(heir, worst_kind(replayed_kinds(old)), old->replay);
    findings_inherit(&heir->findings, &old->findings);
    if (strikes_severity(&old->strikes) > strikes_severity(&heir->strikes))
        heir->strikes = old->strikes;
    if (old->counters.marks.cleared_at >= heir->counters.marks.cleared_at)
        heir->counters = old->counters;
    heir->hang_unresolved |= old->hang_unresolved;
}

void health_hand_over(struct health_record *old) {
    findings_hand_over(&old->findings);
    old->strikes.count = 0;
    counters_init(&old->counters);
}

static void review_single_strike(struct health_record *health, enum retrying retrying,
                                 struct moment now) {
    const struct strikes *strikes = &health->strikes;
    const struct strike *strike = strikes_worst(strikes);
    if (!strike || health_has_failed_rounds(health) ||
        (strike->advisory && findings_find(&health->findings, FINDING_ADVISORY))) {
        findings_close(&health->findings, FINDING_INTERMITTENT, CLOSE_END_OF_STRIKES);
    } else if (retrying != RETRYING_NOW) {
        const bool elusive = retrying == RETRYING_OVER && strike->kind == FINDING_WRONG_RESULT;
        findings_open(&health->findings, FINDING_INTERMITTENT, now, "once: %s%s", strike->message,
                      elusive ? "; no retry brought it back, so burn the GPU in" : "");
    }
}

static void review_advisory(struct health_record *health, int32_t stuck_pid, struct moment now) {
    struct findings *findings = &health->findings;
    if (stuck_pid != UNKNOWN)
        findings_open(findings, FINDING_ADVISORY, now, STUCK_WORKER, stuck_pid)->action =
            ACTION_REBOOT;
    else if (strikes_count(&health->strikes, true) >= STRIKES_TO_FAIL)
        findings_open(findings, FINDING_ADVISORY, now,
                      "%s; the probe is advisory, which keeps the GPU from failing",
                      strikes_latest(&health->strikes, true)->message);
    else
        findings_close(findings, FINDING_ADVISORY, CLOSE_END_OF_STRIKES);
}

static void review_streak(struct findings *findings, enum finding_kind kind,
                          const struct streak *streak, struct moment now) {
    if (streak->rounds >= ROUNDS_TO_DEGRADE)
        findings_open(findings, kind, now, "%s", streak->message);
    else
        findings_close(findings, kind, CLOSE_GOOD_ROUND);
}

void health_review(struct health_record *health, enum retrying retrying, int32_t stuck_pid,
                   kind_set fail_on, struct moment now) {
    struct findings *findings = &health->findings;
    strikes_expire(&health->strikes, health_has_failed_rounds(health), now.steady);
    review_advisory(health, stuck_pid, now);
    review_single_strike(health, retrying, now);
    review_streak(findings, FINDING_SLOW, speed_slowness(&health->speed), now);
    review_streak(findings, FINDING_PARTIAL_COVERAGE, &health->speed.uncovered, now);

    // An advisory probe fails no GPU by way of `intermittent`.
    if (strikes_count(&health->strikes, false) == 0)
        fail_on &= ~KIND_BIT(FINDING_INTERMITTENT);
    findings_escalate(findings, fail_on);
}
