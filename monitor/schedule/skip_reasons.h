// Whether a GPU may be probed, as far as the last inspection, its holds and its findings tell.
#pragma once

#include "monitor/node.h"

// Each says whether something keeps a round from running, and if so gives it in `why`.

// Only the reasons that need no new inspection.
bool find_skip_reason_before_inspection(const struct node *node, const struct gpu *gpu,
                                        struct verdict *why);
// Every reason.
bool find_skip_reason(const struct node *node, const struct gpu *gpu, struct verdict *why);
bool find_pause(const struct node *node, struct verdict *why);
// A problem with the driver, the permissions or the settings, which is no fault of the GPU.
bool find_host_problem(const struct node *node, const struct gpu *gpu, struct verdict *why);
// A hold, a job, or a GPU that is probed only on request.
bool find_busy_reason(const struct node *node, const struct gpu *gpu, struct verdict *why);

// Whether this GPU is held or, under `skip_all`, any GPU is.
bool gpu_is_blocked_by_hold(const struct node *node, const struct gpu *gpu);

// Whether a job runs on another GPU of this one's card or hive, which would be reset along with it.
bool hive_is_busy(const struct node *node, const struct gpu *gpu);
