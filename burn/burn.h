// A burn-in. To the schedule it is one long round on each GPU. These hooks add what a round lacks:
// progress, telemetry each second, a test of the links, and comparisons at the end. They do no I/O.
#pragma once

#include "burn/state.h"
#include "monitor/supervisor.h"

// Sets the node's policy for a burn. `host_bytes` is the host's available memory. Returns NULL
// without memory.
struct burn *burn_new(struct node *node, const struct burn_options *options, int64_t host_bytes);
void burn_free(struct burn *burn);
DEFINE_CLEANUP(struct burn *, burn_free)

// Their context is a `struct burn`.
extern const struct supervisor_hooks burn_hooks;

// Ends a burn early, after a signal. The failures found so far are kept, and no GPU passes.
void burn_interrupt(struct burn *burn, const char *cause, struct moment now);
