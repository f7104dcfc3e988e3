#include "monitor/findings/recent_job.h"

#include <string.h>

// A problem found within this time after a job is linked to that job. It allows for the next test
// round, at the default interval, and its retries.
#define JUST_AFTER_JOB (10 * MINUTE)

static void track_holds(struct recent_job *job, const struct holds *holds, struct moment now) {
    for (int32_t i = 0; i < holds->count; i++)
        if (i == 0)
            TEXT_SET(job->owners, holds->list[i].owner);
        else
            TEXT_APPEND(job->owners, ", %s", holds->list[i].owner);
    job->ended_at = holds->count > 0 ? NEVER : min64(job->ended_at, now.steady);
}

// Whether the finding (a problem with the GPU) has only just appeared. The age is checked too,
// because an old finding is reported anew when a GPU is repartitioned.
static bool finding_is_new(const struct finding *finding, struct moment now) {
    return !finding->announced && now.steady - finding->opened_at < MINUTE;
}

void recent_job_blame(const struct recent_job *job, struct finding *finding, struct moment now) {
    const bool is_recent = now.steady <= time_after(job->ended_at, JUST_AFTER_JOB);
    // The problem now affects a different job. Have it reported again, so that the daemon.on_change
    // program and that job's history both get it.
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
