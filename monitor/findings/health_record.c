#include "monitor/findings/health_record.h"

#include <math.h>

#define STUCK_WORKER "its worker, process %d, cannot be killed"

void health_init(struct health_record *health) {
    *health = (struct health_record){.last_pass = {UNKNOWN, UNKNOWN}};
    speed_init(&health->speed);
    counters_init(&health->counters);
    job_checks_init(&health->job_checks);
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

static void store_strike(struct health_record *health, const struct strike *strike) {
    strikes_add(&health->strikes, strike);
    health_invalidate_pass(health);
    health->hang_unresolved = strike->kind == FINDING_HUNG && !strike->advisory;
}

// Requires the GPU to repeat and pass each of its strikes (failed test rounds) before it returns to
// service. Strikes of advisory probes, which cannot fail a GPU, are left out.
static void add_strikes_to_retests(struct health_record *health, enum finding_kind kind) {
    for (int32_t i = 0; i < health->strikes.count; i++)
        if (!health->strikes.list[i].advisory)
            retests_add_strike(&health->retests, kind, &health->strikes.list[i]);
}

void health_fail_by_strike(struct health_record *health, const struct strike *strike,
                           struct moment now) {
    if (!health_has_failed_rounds(health))
        add_strikes_to_retests(health, strike->kind);
    retests_add_strike(&health->retests, strike->kind, strike);
    store_strike(health, strike);
    findings_open(&health->findings, strike->kind, now, "%s", strike->message);
}

void health_report(struct health_record *health, const char *reason, bool of_slot,
                   struct moment now) {
    struct slot_report *report = &health->slot_report;
    report->opened_finding =
        of_slot && (report->opened_finding || !findings_find(&health->findings, FINDING_REPORTED));
    if (of_slot)
        TEXT_SET(report->reason, reason);
    findings_open(&health->findings, FINDING_REPORTED, now, "%s", reason);
}

void health_withdraw_slot_report(struct health_record *health) {
    struct finding *finding = findings_find(&health->findings, FINDING_REPORTED);
    if (finding && health->slot_report.opened_finding) {
        finding->open = false;
        finding->close_reason = CLOSE_OTHER_CARD;
    }
    health->slot_report = (struct slot_report){0};
}

void health_add_strike(struct health_record *health, const struct strike *strike,
                       struct moment now) {
    const bool failed = health_has_failed_rounds(health);
    strikes_expire(&health->strikes, failed, now.steady);
    if (!strike->advisory &&
        (failed || strikes_count(&health->strikes, false) + 1 >= STRIKES_TO_FAIL ||
         retests_have_round(&health->retests, &health->findings, strike->level, strike->seed)))
        health_fail_by_strike(health, strike, now);
    else
        store_strike(health, strike);
}

void health_note_stuck_worker(struct health_record *health, int32_t pid, struct moment now) {
    struct findings *findings = &health->findings;
    // Do not report the hang again after an operator has cleared it. The GPU stays out of service
    // anyway until it passes a test.
    if (findings->needs_retest & KIND_BIT(FINDING_HUNG))
        return;
    if (!findings_find(findings, FINDING_HUNG))
        add_strikes_to_retests(health, FINDING_HUNG);
    findings_open(findings, FINDING_HUNG, now, STUCK_WORKER, pid)->action = ACTION_REBOOT;
}

void health_check_telemetry(struct health_record *health, const struct telemetry *telemetry,
                            int64_t upgraded_at, struct moment now, int64_t uptime) {
    struct findings *findings = &health->findings;
    const kind_set before = findings_failures(findings);
    // A request for a reset stays in the kernel's log after the reset. Ignore it if the driver now
    // says that no reset is required.
    for (int32_t i = 0; i < telemetry->event_count; i++)
        if (!telemetry->events[i].requests_reset || telemetry->readings.reset_required != 0)
            event_check(findings, &health->counters.marks, upgraded_at, &telemetry->events[i], now);
    counters_check(&health->counters, findings, &telemetry->readings, now);
    sensors_check(findings, &health->counters, telemetry, now, uptime);
    if (findings_failures(findings) & ~before)
        health_invalidate_pass(health);
}

static void close_findings_and_strikes(struct health_record *health, enum close_reason why) {
    findings_close_all(&health->findings, why);
    strikes_forget(&health->strikes, why);
    health_invalidate_pass(health);
    health->hang_unresolved = false;
}

void health_clear(struct health_record *health, bool force, int64_t uptime) {
    counters_clear(&health->counters, &health->findings, uptime);
    close_findings_and_strikes(health, CLOSE_CLEAR);
    speed_init(&health->speed);
    health->slot_report = (struct slot_report){0};
    if (force) {
        health->retests.count = 0;
        findings_end_retest(&health->findings, health->findings.needs_retest);
        health->counters.most_links_up = NAN;
        health->job_checks.replay_due = false;
    }
}

void health_reboot(struct health_record *health) {
    close_findings_and_strikes(health, CLOSE_REBOOT);
    sensors_reboot(&health->findings, &health->counters);
}

void health_change_driver(struct health_record *health) {
    close_findings_and_strikes(health, CLOSE_OTHER_DRIVER);
    counters_restart(&health->counters);
}

void health_change_slot(struct health_record *health) {
    findings_close_all(&health->findings, CLOSE_OTHER_CARD);
    health_invalidate_pass(health);
    speed_init(&health->speed);
}

bool health_suspects_slot(const struct health_record *health) {
    return (findings_failures(&health->findings) | health->findings.needs_retest) &
           (KIND_BIT(FINDING_MISSING) | KIND_BIT(FINDING_FLAPPING));
}

void health_inherit(struct health_record *heir, const struct health_record *old) {
    retests_add_all(&heir->retests, &old->retests);
    findings_inherit(&heir->findings, &old->findings);
    if (strikes_severity(&old->strikes) > strikes_severity(&heir->strikes))
        heir->strikes = old->strikes;
    if (old->counters.marks.cleared_at >= heir->counters.marks.cleared_at)
        heir->counters = old->counters;
    job_checks_inherit(&heir->job_checks, &old->job_checks);
    heir->hang_unresolved |= old->hang_unresolved;
}

void health_hand_over(struct health_record *old) {
    findings_hand_over(&old->findings);
    old->strikes.count = old->retests.count = 0;
    counters_init(&old->counters);
}

static void update_intermittent_finding(struct health_record *health, enum retrying retrying,
                                        struct moment now) {
    const struct strikes *strikes = &health->strikes;
    const struct strike *strike = strikes_worst(strikes);
    if (!strike || health_has_failed_rounds(health) ||
        (strike->advisory && findings_find(&health->findings, FINDING_ADVISORY))) {
        findings_close(&health->findings, FINDING_INTERMITTENT, CLOSE_END_OF_STRIKES);
    } else if (retrying != RETRYING_NOW) {
        const bool not_reproduced =
            retrying == RETRYING_OVER && strike->kind == FINDING_WRONG_RESULT;
        findings_open(&health->findings, FINDING_INTERMITTENT, now, "once: %s%s", strike->message,
                      not_reproduced ? "; no retry brought it back, so burn the GPU in" : "");
    }
}

static void update_advisory_finding(struct health_record *health, int32_t stuck_pid,
                                    struct moment now) {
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

static void update_streak_finding(struct findings *findings, enum finding_kind kind,
                                  const struct streak *streak, struct moment now) {
    if (streak->rounds >= ROUNDS_TO_DEGRADE)
        findings_open(findings, kind, now, "%s", streak->message);
    else
        findings_close(findings, kind, CLOSE_GOOD_ROUND);
}

// For each warning that health.fail_on has made a failure, sets what the GPU must pass to return to
// service: a full test round, and a repeat of the test that showed the problem.
static void add_retests_of_escalated(struct health_record *health) {
    FOR_EACH_FINDING (finding, &health->findings) {
        if (!finding->escalated)
            continue;
        retests_add_full_round(&health->retests, finding->kind);
        if (finding->kind == FINDING_INTERMITTENT)
            add_strikes_to_retests(health, finding->kind);
        else if (finding->kind == FINDING_SLOW)
            retests_add_slowness(&health->retests, &health->speed);
        else if (finding->kind == FINDING_JOB_WRONG_RESULT && health->job_checks.wrong_count > 0)
            retests_add_strike(&health->retests, finding->kind, health->job_checks.wrong);
    }
}

void health_update_findings(struct health_record *health, enum retrying retrying, int32_t stuck_pid,
                            kind_set fail_on, struct moment now) {
    struct findings *findings = &health->findings;
    strikes_expire(&health->strikes, health_has_failed_rounds(health), now.steady);
    job_checks_expire(&health->job_checks, findings, now);
    update_advisory_finding(health, stuck_pid, now);
    update_intermittent_finding(health, retrying, now);
    update_streak_finding(findings, FINDING_SLOW, speed_slowness(&health->speed), now);
    update_streak_finding(findings, FINDING_PARTIAL_COVERAGE, &health->speed.uncovered, now);

    // If only advisory probes have failed, which must never fail a GPU, ignore `intermittent` in
    // health.fail_on.
    if (strikes_count(&health->strikes, false) == 0)
        fail_on &= ~KIND_BIT(FINDING_INTERMITTENT);
    findings_escalate(findings, fail_on);
    add_retests_of_escalated(health);
}
