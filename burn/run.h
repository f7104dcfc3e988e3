// Runs a burn-in from start to end in this process.
#pragma once

#include "burn/state.h"
#include "monitor/oneshot.h"

// As oneshot_run, but the status document also has each GPU's "burn" and the node's "links", and
// there is a document even after a signal.
int burn_run(const struct settings *settings, const struct oneshot_request *request,
             const struct burn_options *options, json_t **status, char error[MESSAGE_SIZE]);
