// Keeps the node's taint, its devices' rules and its condition in step with the daemon's verdicts.
#pragma once

#include "cluster/kubernetes/agent_options.h"
#include "cluster/kubernetes/api.h"
#include "cluster/kubernetes/assessment.h"
#include "monitor/settings.h"

struct enforcer {
    struct api api;
    const struct agent_options *options;
    const struct settings *settings;
    const char *node;
    int64_t resync; // how long a node with nothing out of service goes without asking the API

    struct assessment applied;
    int64_t next_sync; // on the steady clock; a changed assessment does not wait for it
    bool warned_of_no_rules, warned_of_no_gpus;
};

// One poll. `context` is a struct enforcer.
int enforcer_step(void *context, char error[MESSAGE_SIZE]);
