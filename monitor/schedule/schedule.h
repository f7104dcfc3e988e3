// When to inspect and when to probe. After any event, call schedule_advance, start what
// schedule_next_round and schedule_next_inspection ask for, stop what is no longer wanted, call
// evaluate_node, and sleep until schedule_next_wake.
#pragma once

#include "monitor/node.h"
#include "monitor/workers/inspection.h"

// Handles the timers that have expired, and skips the rounds that are due but may not run.
void schedule_advance(struct node *node, struct moment now);
int64_t schedule_next_wake(const struct node *node, struct moment now);

// Begins `gpu->round` on a GPU that may be probed now, or returns NULL. The caller starts a worker
// and fills `gpu->worker`, or ends the round at once.
struct gpu *schedule_next_round(struct node *node, struct moment now);
bool schedule_wants_round_stopped(const struct node *node, const struct gpu *gpu);
// For a worker that is gone or stuck. Its round, if it has one, ends with it.
void schedule_handle_worker_end(struct node *node, struct gpu *gpu, const struct process_end *end,
                                struct moment now);

// Begins an inspection of the platform that it returns, or returns PLATFORM_COUNT.
enum platform schedule_next_inspection(struct node *node, struct moment now);
// For an inspector that is gone or stuck. `inspection` is NULL if it was stopped or already taken.
void schedule_handle_inspection(struct node *node, enum platform platform,
                                const struct inspection *inspection, bool stuck, struct moment now);

// Asks for a new round; one that is already running does not count. `ticket` is 0 if no client
// waits.
void schedule_round(struct node *node, struct gpu *gpu, int64_t ticket, enum level level,
                    struct moment now);
void schedule_inspect_now(struct node *node);
void schedule_inspect_by(struct node *node, enum platform platform, int64_t time);
void schedule_apply_settings(struct node *node, const struct settings *settings, struct moment now);
void schedule_resume(struct node *node, struct moment now);

// Whether no round or inspection is under way or wanted.
bool schedule_is_idle(const struct node *node);
