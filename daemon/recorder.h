// Passes what happens on the node to the history, which gets every round and follows the node's log
// of changes, and to the daemon's own log, which gets only states and findings.
#pragma once

#include "daemon/context.h"

// Makes the recorder the node's observer, opens its log of changes, and records the daemon's start.
int recorder_start(struct daemon *daemon);
// Call it after the last write of the verdicts.
void recorder_stop(struct daemon *daemon);

// After a review: records the changes that are ready, and any new identity or error counts of a
// GPU.
void recorder_poll(struct daemon *daemon);

// `gpu` is NULL for a command to the whole node. `message` is the owner, or the operator's reason.
void recorder_add_command(struct daemon *daemon, const struct gpu *gpu, enum event_kind command,
                          const char *message);
