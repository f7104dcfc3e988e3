// Runs a node's schedule on an event loop: it starts the inspectors and probing workers that the
// schedule asks for, and turns what they do into events.
#pragma once

#include <systemd/sd-event.h>

#include "monitor/node.h"
#include "monitor/workers/inspection.h"

struct supervisor;

// Lets a caller extend the rounds, as a burn does. Each may be NULL, and those that return int
// return a negative errno to refuse.
struct supervisor_hooks {
    // Adds to the request for a round's worker, before it starts.
    int (*prepare_request)(void *context, const struct gpu *gpu, struct probe_request *request,
                           struct moment now);
    int (*progress)(void *context, struct gpu *gpu, const struct burn_progress *progress);
    // Called on SIGCHLD, for a caller that has children of its own.
    void (*reap)(void *context);
    // `gpu` is that of a round, or NULL for the extra worker.
    bool (*should_stop)(void *context, const struct gpu *gpu);
    // Called once an inspection has been applied to the node.
    void (*inspected)(void *context, const struct inspection *inspection, struct moment now);

    // Called at each review. Returns true, with `request` filled in, to start an extra worker that
    // belongs to no GPU's round. The next two hooks get that worker's messages and its end.
    bool (*advance)(void *context, struct probe_request *request, struct moment now);
    int (*extra_worker_message)(void *context, const struct message *message);
    void (*extra_worker_ended)(void *context, const struct process_end *end, struct moment now);
};

// `reviewed` is called whenever the node's verdicts have been brought up to date, which also
// follows the end of any of its children. SIGCHLD must be blocked in every thread.
int supervisor_new(sd_event *loop, struct node *node, void (*reviewed)(void *context),
                   void *context, struct supervisor **supervisor);
void supervisor_set_hooks(struct supervisor *supervisor, const struct supervisor_hooks *hooks,
                          void *context);
// Kills any worker that is left, without waiting for it.
void supervisor_free(struct supervisor *supervisor);
DEFINE_CLEANUP(struct supervisor *, supervisor_free)

// Call after changing the node. Its schedule and verdicts are updated before any other event.
void supervisor_wake(struct supervisor *supervisor);

// Terminates all workers, and ends the loop once they are gone, or after a short timeout.
void supervisor_stop(struct supervisor *supervisor);

// The process id of a worker of any kind, or UNKNOWN if there is none.
int32_t supervisor_any_child_pid(const struct supervisor *supervisor);
