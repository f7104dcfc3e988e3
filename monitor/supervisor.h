// Runs a node's schedule on an event loop: it starts the inspectors and probing workers that the
// schedule asks for, and turns what they do into events.
#pragma once

#include <systemd/sd-event.h>

#include "monitor/node.h"

struct supervisor;

// `reviewed` is called whenever the node's verdicts have been brought up to date, which also
// follows the end of any child. SIGCHLD must be blocked in every thread.
int supervisor_new(sd_event *loop, struct node *node, void (*reviewed)(void *context),
                   void *context, struct supervisor **supervisor);
// Kills any worker that is left, without waiting for it.
void supervisor_free(struct supervisor *supervisor);
DEFINE_CLEANUP(struct supervisor *, supervisor_free)

// For after a change to the node. It is reviewed before the loop does anything else.
void supervisor_wake(struct supervisor *supervisor);

// Ends all workers, and the loop once they are gone or have had their time.
void supervisor_stop(struct supervisor *supervisor);

// The process id of a worker of any kind, or UNKNOWN if there is none.
int32_t supervisor_any_child_pid(const struct supervisor *supervisor);
