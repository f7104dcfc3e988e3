// Inspecting and probing without a daemon: the daemon's supervisor and health rules, on a loop
// that ends with the work. Nothing is stored.
#pragma once

#include <signal.h>

#include "monitor/supervisor.h"

enum oneshot_task {
    ONESHOT_LIST,     // inspect only: the document has no states and no rounds
    ONESHOT_RUN,      // a round on each GPU, with retries
    ONESHOT_SELFTEST, // one round with corrupted read-backs, and no retries
};

struct oneshot_request {
    enum oneshot_task task;
    struct gpu_names gpus; // empty for all
    enum level level;
    int64_t seed;     // UNKNOWN for a fresh one
    probe_set probes; // 0 for all that the settings leave enabled
    // Called as each probe starts on a GPU; may be NULL.
    void (*on_progress)(void *context, const char *gpu_id, enum probe_id probe);
    void *context;
};

// Gives the status document. Returns -ENOENT if `gpus` names one that is not there, and -EINTR
// after a signal; `error` then says so.
int oneshot_run(const struct settings *settings, const struct oneshot_request *request,
                json_t **document, char error[MESSAGE_SIZE]);

// The two steps of oneshot_run, for a caller with hooks of its own. The first returns NULL without
// memory. The second runs the event loop until `is_finished`, which it calls after each review.
struct node *oneshot_node_new(const struct settings *settings,
                              const struct oneshot_request *request);
int oneshot_supervise(struct node *node, const struct supervisor_hooks *hooks,
                      bool (*is_finished)(void *context), void *context, char error[MESSAGE_SIZE]);

// The signals that end the loop early.
void oneshot_fill_stop_signals(sigset_t *signals);
