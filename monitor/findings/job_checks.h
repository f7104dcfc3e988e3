// What jobs have reported of the checks that they ran on a GPU themselves. A job may lie, or may
// have overwritten the check's memory, so its report neither passes a GPU nor gives it a strike.
#pragma once

#include "common/job_report.h"
#include "monitor/findings/findings.h"
#include "monitor/findings/strikes.h"

// One report, or several of one user that arrived while the first was waiting.
struct received_report {
    struct job_report report;
    int64_t user; // the sender's, as the kernel gives it
    struct moment at;
};

struct job_checks {
    int64_t total; // since the daemon started

    // These survive a restart.
    struct moment last_pass;
    int64_t pass_user;
    // The latest wrong result, in the form of a strike. It is a list so that a file may lack it.
    struct strike wrong[1];
    int32_t wrong_count;
    int64_t wrong_user;
    bool replay_due; // we have yet to run a quick round with its seed
};

void job_checks_init(struct job_checks *checks);

// Returns the finding `job_wrong_result` if the report is of a wrong result, and otherwise NULL.
struct finding *job_checks_add(struct job_checks *checks, struct findings *findings,
                               const struct received_report *received);

// The wrong result behind an open `job_wrong_result`, or NULL.
const struct strike *job_checks_find_wrong(const struct job_checks *checks,
                                           const struct findings *findings);

// When that finding closes by itself, on the steady clock, or NEVER.
int64_t job_checks_expiry(const struct job_checks *checks, const struct findings *findings);
void job_checks_expire(const struct job_checks *checks, struct findings *findings,
                       struct moment now);

// The seed that the next quick round on the idle GPU must have, or UNKNOWN.
int64_t job_checks_replay_seed(const struct job_checks *checks);
// Call it for each round that ended with a pass or a strike.
void job_checks_note_round(struct job_checks *checks, struct findings *findings,
                           const struct round *round, bool failed);

// Gives a new partition the old one's wrong result, if that is the later.
void job_checks_inherit(struct job_checks *heir, const struct job_checks *old);
