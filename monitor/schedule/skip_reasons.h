// The one gate for all work on a GPU: whether it may start, and whether it must stop. It goes by
// the last inspection, the holds, the findings and the pause.
#pragma once

#include "monitor/node.h"

enum work {
    WORK_MAY_SHARE, // a round that may run beside a job, if gpus.when_busy allows that
    WORK_ALONE,     // any other round: a retry, a retest or a scheduled full one
    WORK_LINKS,     // a burn's test of the links
};

// Each says whether something keeps a round from running, and if so gives it in `why`.

// Only the reasons that need no new inspection.
bool find_skip_reason_before_inspection(const struct node *node, const struct gpu *gpu,
                                        struct verdict *why);
// Every reason.
bool find_skip_reason(const struct node *node, const struct gpu *gpu, enum work work,
                      struct verdict *why);

// The reasons to stop work that is under way, which are fewer: our own worker makes a GPU look
// busy.
bool find_stop_reason(const struct node *node, const struct gpu *gpu, enum work work,
                      struct verdict *why);
bool find_pause(const struct node *node, struct verdict *why);
// A problem with the driver, the permissions or the settings, which is no fault of the GPU.
bool find_host_problem(const struct node *node, const struct gpu *gpu, struct verdict *why);
// A hold, a job, or a GPU that is probed only on request.
bool find_busy_reason(const struct node *node, const struct gpu *gpu, struct verdict *why);

// Whether it is held, or several inspections in a row have named a process on it.
bool gpu_has_confirmed_job(const struct gpu *gpu);

// Whether the GPU has retries left that may run now, or wants a full round after them that may.
bool gpu_can_retry(const struct node *node, const struct gpu *gpu);
bool gpu_can_run_full_retry(const struct node *node, const struct gpu *gpu);

// Whether a job runs on another GPU of this one's card or hive, which would be reset along with it.
bool hive_is_busy(const struct node *node, const struct gpu *gpu);
