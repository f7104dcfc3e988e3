#include "monitor/findings/recent_job.h"

#include <string.h>

// Long enough for the first round after a job, at the default interval, and for its retries.
#define JUST_AFTER_JOB (10 * MINUTE)

static void track_holds(struct recent_job *job, const struct holds *holds, struct moment now) {
    for (int32_t i = 0; i < holds->count; i++)
        if (i == 0)
            TEXT_SET(job->owners, holds->list[i].owner);
        else
            TEXT_APPEND(job->owners, ", %s", holds->list[i].owner);
    job->ended_at = holds->count > 0 ? NEVER : min64(job->ended_at, now.steady);
}

// A finding that a new partition inherits is announced again, but is too old to be this job's.
static bool finding_is_new(const struct finding *finding, struct moment now) {
    return !finding->announced && now.steady - finding->opened_at < MINUTE;
}

void recent_job_blame(const struct recent_job *job, struct finding *finding, struct moment now) {
    const bool is_recent = now.steady <= time_after(job->ended_at, JUST_AFTER_JOB);
    // Another job's results are now in doubt, so the hook and that job's story must hear of it.
    if (is_recent && *job->owners && strcmp(finding->job, job->owners) != 0)
        finding->announced = false;
    TEXT_SET(finding->job, is_recent ? job->owners : "");
    finding->after_job = *finding->job && job->ended_at != NEVER;
}

void recent_job_update(struct recent_job *job, const struct holds *holds, struct findings *findings,
                       struct moment now) {
    track_holds(job, holds, now);
    FOR_EACH_FINDING (finding, findings)
        if (finding_is_new(finding, now) && !*finding->job)
            recent_job_blame(job, finding, now);
}
