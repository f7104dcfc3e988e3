// Whether a GPU may be probed, as far as the last inspection, its holds and its findings tell.
#pragma once

#include "monitor/node.h"

// Each says whether something keeps a round from running, and if so gives it in `why`.

// What is known without an inspection.
bool find_skip_reason_before_inspection(const struct node *node, const struct gpu *gpu,
                                        struct verdict *why);
// All of it.
bool find_skip_reason(const struct node *node, const struct gpu *gpu, struct verdict *why);
bool find_pause(const struct node *node, struct verdict *why);
// What keeps any round from being tried, and is no fault of the GPU.
bool find_host_problem(const struct node *node, const struct gpu *gpu, struct verdict *why);
// A job, or a GPU that must not be opened unasked.
bool find_busy_reason(const struct node *node, const struct gpu *gpu, struct verdict *why);

// Whether a hold, on this GPU or under `skip_all` on any, leaves no room for a round by itself.
bool gpu_is_blocked_by_hold(const struct node *node, const struct gpu *gpu);

// Whether a job runs on a GPU that a reset of this one would take along.
bool hive_is_busy(const struct node *node, const struct gpu *gpu);
