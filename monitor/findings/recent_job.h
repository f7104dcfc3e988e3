// Names, on each new finding, the job that held the GPU then or had just released it. That job's
// results may be wrong, or the job may be the cause.
#pragma once

#include "monitor/findings/findings.h"
#include "monitor/schedule/holds.h"

struct recent_job {
    char owners[JOB_NAMES_SIZE]; // of the latest holds, with commas between; empty if none yet
    int64_t ended_at;            // on the steady clock; NEVER while the GPU is held
};

// Names the present or recent job on the finding, in place of any that it names now. If that is
// another job, the finding is announced again.
void recent_job_blame(const struct recent_job *job, struct finding *finding, struct moment now);

// Call it after every change of `holds`, and before new findings are announced.
void recent_job_update(struct recent_job *job, const struct holds *holds, struct findings *findings,
                       struct moment now);
