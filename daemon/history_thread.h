// Writes and queries the history on a thread of its own. No call here waits for the disk, and a
// history that cannot be written never stops the daemon.
#pragma once

#include <systemd/sd-event.h>

#include "history/entry.h"
#include "http/server.h"

struct history_thread;

// Called on the loop when what is wrong with the history changes; "" means nothing. It has been
// logged already.
typedef void history_problem_handler(void *context, const char *problem);

int history_thread_new(sd_event *loop, const struct settings *settings,
                       history_problem_handler *on_problem, void *context,
                       struct history_thread **history);
// Waits a bounded time for queued writes, and fails any query that is still open.
void history_thread_free(struct history_thread *history);

// In µs.
void history_thread_set_retention(struct history_thread *history, int64_t retention);

// Queues a copy of `entry`, and takes over what it owns.
void history_thread_add(struct history_thread *history, struct history_entry *entry);

// Says that every logged change up to `ready_id` has been added. Returns the id up to which they
// have been written, or dropped for good.
int64_t history_thread_sync_changes(struct history_thread *history, int64_t ready_id);

// Replies to `request` later, from the loop, with an answer that has the changes up to `change_id`.
void history_thread_query(struct history_thread *history, const struct history_query *query,
                          int64_t change_id, struct http_request *request);
