#include "monitor/findings/job_checks.h"

#include <inttypes.h>

void job_checks_init(struct job_checks *checks) {
    *checks = (struct job_checks){
        .last_pass = {UNKNOWN, UNKNOWN}, .pass_user = UNKNOWN, .wrong_user = UNKNOWN};
}

// Turns a job's report of a wrong result into a strike (the record of a failed test). The message
// quotes no text from the sender, because schedulers show it as the reason for draining the node.
static struct strike strike_from_report(const struct received_report *received) {
    const struct job_report *report = &received->report;
    const struct evidence *evidence = &report->evidence;
    struct strike strike = {.kind = FINDING_WRONG_RESULT,
                            .at = received->at,
                            .round_started = received->at.wall,
                            .round_duration = UNKNOWN,
                            .level = LEVEL_QUICK,
                            .seed = report->seed,
                            .units = report->units,
                            .units_wrong = report->units_wrong,
                            .evidence = *evidence};
    if (name_find(&probe_names, report->probe) >= 0)
        TEXT_SET(strike.probe, report->probe);
    TEXT_FORMAT(strike.message, "a job of user %" PRId64 " reported a wrong result in %s",
                received->user, *strike.probe ? strike.probe : "a probe that this version lacks");
    if (evidence->unit != UNKNOWN && evidence->lane != UNKNOWN)
        TEXT_APPEND(strike.message, " (unit %d, lane %d)", evidence->unit, evidence->lane);
    else if (evidence->unit != UNKNOWN)
        TEXT_APPEND(strike.message, " (unit %d)", evidence->unit);
    TEXT_APPEND(strike.message, "%s", report->repeated ? ", which recurred" : "");
    return strike;
}

struct finding *job_checks_add(struct job_checks *checks, struct findings *findings,
                               const struct received_report *received) {
    checks->total += received->report.checks;
    if (received->report.result == JOB_PASS && received->at.steady > checks->last_pass.steady) {
        checks->last_pass = received->at;
        checks->pass_user = received->user;
    }
    if (received->report.result != JOB_WRONG)
        return NULL;
    *checks->wrong = strike_from_report(received);
    checks->wrong_count = 1;
    checks->wrong_user = received->user;
    checks->replay_due = true;
    return findings_open(findings, FINDING_JOB_WRONG_RESULT, received->at, "%s",
                         checks->wrong->message);
}

const struct strike *job_checks_find_wrong(const struct job_checks *checks,
                                           const struct findings *findings) {
    return checks->wrong_count > 0 && findings_find(findings, FINDING_JOB_WRONG_RESULT)
               ? checks->wrong
               : NULL;
}

int64_t job_checks_expiry(const struct job_checks *checks, const struct findings *findings) {
    const struct finding *finding = findings_find(findings, FINDING_JOB_WRONG_RESULT);
    return finding && !finding->escalated ? time_after(checks->wrong->at.steady, STRIKE_LIFE)
                                          : NEVER;
}

void job_checks_expire(const struct job_checks *checks, struct findings *findings,
                       struct moment now) {
    if (now.steady >= job_checks_expiry(checks, findings))
        findings_close(findings, FINDING_JOB_WRONG_RESULT, CLOSE_QUIET_WEEK);
}

int64_t job_checks_replay_seed(const struct job_checks *checks) {
    return checks->replay_due && checks->wrong_count > 0 ? checks->wrong->seed : UNKNOWN;
}

static const char *describe_replay(const struct round *round, const char *probe_name, bool failed) {
    const int probe = name_find(&probe_names, probe_name);
    if (failed)
        return "a replay of its seed failed too";
    if (probe >= 0 && (round_probes_with(round, RESULT_PASS) & PROBE_BIT(probe)))
        return "a replay of its seed passed";
    return probe >= 0 && !(round->plan.probes & PROBE_BIT(probe))
               ? "it could not be replayed, since that probe is in probes.disable"
               : "it could not be replayed, since that probe did not run";
}

void job_checks_note_round(struct job_checks *checks, struct findings *findings,
                           const struct round *round, bool failed) {
    const struct round_plan *plan = &round->plan;
    if (plan->level != LEVEL_QUICK || plan->beside_job ||
        plan->seed != job_checks_replay_seed(checks))
        return;
    checks->replay_due = false;
    struct finding *finding = findings_find(findings, FINDING_JOB_WRONG_RESULT);
    if (finding)
        TEXT_FORMAT(finding->message, "%s; %s", checks->wrong->message,
                    describe_replay(round, checks->wrong->probe, failed));
}

void job_checks_inherit(struct job_checks *heir, const struct job_checks *old) {
    if (old->wrong_count == 0 ||
        (heir->wrong_count > 0 && heir->wrong->at.steady >= old->wrong->at.steady))
        return;
    *heir->wrong = *old->wrong;
    heir->wrong_count = 1;
    heir->wrong_user = old->wrong_user;
    heir->replay_due = old->replay_due;
}
