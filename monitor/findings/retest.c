#include "monitor/findings/retest.h"

bool health_wants_retest(const struct health_record *health) {
    return health->findings.needs_retest && !findings_failures(&health->findings);
}

// The closed failures whose retest is the saved round. The others need a full round.
static kind_set kinds_needing_replay(const struct health_record *health) {
    return health->replay.seed == UNKNOWN ? 0 : health->findings.needs_retest & ROUND_FAILURES;
}

struct replay health_next_retest(const struct health_record *health) {
    return kinds_needing_replay(health) ? health->replay : ANY_FULL_ROUND;
}

// The probe that failed, if this round is its replay and did not run it. A probe that is now
// unsupported no longer hangs or crashes, but has not shown that its results are right.
static probe_set failed_probe_left_out(const struct health_record *health,
                                       const struct round *round) {
    const int probe = name_find(&probe_names, health->replay.probe);
    probe_set left_out = round_probes_with(round, RESULT_SKIPPED);
    if (health->findings.needs_retest & KIND_BIT(FINDING_WRONG_RESULT))
        left_out |= round_probes_with(round, RESULT_UNSUPPORTED);
    return probe >= 0 && health_is_replay(health, round->plan.level, round->plan.seed)
               ? left_out & PROBE_BIT(probe)
               : 0;
}

// The slowness or partial coverage that failed the GPU, if its last round showed it again, or NULL.
// One such round is too few to reopen the finding, but must not pass the retest.
static const struct streak *find_recurrence(const struct health_record *health) {
    const kind_set needed = health->findings.needs_retest;
    const struct streak *slowness = speed_slowness(&health->speed);
    if ((needed & KIND_BIT(FINDING_SLOW)) && slowness->rounds > 0)
        return slowness;
    const struct streak *uncovered = &health->speed.uncovered;
    return (needed & KIND_BIT(FINDING_PARTIAL_COVERAGE)) && uncovered->rounds > 0 ? uncovered
                                                                                  : NULL;
}

bool health_try_retest(struct health_record *health, const struct round *round,
                       char shortfall[MESSAGE_SIZE]) {
    const struct round_plan *plan = &round->plan;
    *shortfall = '\0';
    if (!health_wants_retest(health) || plan->beside_job)
        return false;

    // A probe that has since been disabled or made advisory is not required.
    const probe_set left_out =
        (failed_probe_left_out(health, round) | round_probes_not_run(round)) & ~plan->advisory;
    const struct streak *recurrence = find_recurrence(health);
    if (left_out)
        text_format(shortfall, MESSAGE_SIZE, "its last round left out %s",
                    name_of(&probe_names, (int)first_probe(left_out)));
    else if (recurrence)
        text_format(shortfall, MESSAGE_SIZE, "in its last round, %s", recurrence->message);
    if (*shortfall)
        return false;

    const bool replayed = health_is_replay(health, plan->level, plan->seed);
    if (replayed && health->replay.then_full)
        health->replay = ANY_FULL_ROUND;
    kind_set passed = replayed ? kinds_needing_replay(health) : 0;
    if (plan->level == LEVEL_FULL)
        passed |= health->findings.needs_retest & ~kinds_needing_replay(health);
    findings_end_retest(&health->findings, passed);
    return passed || replayed;
}
