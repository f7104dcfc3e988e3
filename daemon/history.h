// Past rounds and changes of state, in SQLite. All storage work happens on a thread of its own, so
// no call here waits for the disk, and a history that cannot be kept never stops the daemon.
#pragma once

#include <systemd/sd-event.h>

#include "http/server.h"

struct history;

// `retention` and every `at` are in µs, the latter since the epoch.
int history_new(sd_event *loop, const char *state_dir, int64_t retention, struct history **history);
// Waits a bounded time for what is queued, and fails any query still open.
void history_free(struct history *history);
void history_set_retention(struct history *history, int64_t retention);

// What is wrong with the history and what to do about it, or NULL. It has been logged.
const char *history_problem(const struct history *history);
// Has `changed` called from the loop whenever that text changes.
void history_watch(struct history *history, void (*changed)(void *context), void *context);

// `round` and `evidence` are as in the status document; `evidence` may be NULL. Both are borrowed.
void history_add_round(struct history *history, const struct gpu_identity *gpu, int64_t at,
                       const json_t *round, const json_t *evidence);

// `event` is {"kind", "state", "reason", "message", "evidence"}, borrowed. `kind` is "state", or
// the control command. `gpu` is NULL for an event of the whole node.
void history_add_event(struct history *history, const struct gpu_identity *gpu, int64_t at,
                       const json_t *event);

// Answers `request` later, from the loop.
void history_answer(struct history *history, const struct history_query *query,
                    struct http_request *request);
