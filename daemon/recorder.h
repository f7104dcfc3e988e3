// Passes what happens on the node to the log, the history and the hook. The history gets every
// round; the log gets only changes.
#pragma once

#include "daemon/context.h"

// Makes the recorder the node's observer, and records the daemon's start.
int recorder_start(struct daemon *daemon);
void recorder_stop(struct daemon *daemon);

// Records the changes that have no callback in the observer: a GPU's identity or error counts, and
// a pause that has expired.
void recorder_poll(struct daemon *daemon);

// `gpu` is NULL for a command to the whole node. `message` is the owner, or the operator's reason.
void recorder_add_command(struct daemon *daemon, const struct gpu *gpu, enum event_kind command,
                          const char *message);
