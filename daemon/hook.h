// Runs the program in daemon.on_change for each finding in the node's log of changes: one at a
// time, in order, and without ever blocking the daemon.
#pragma once

#include <systemd/sd-event.h>

#include "monitor/node.h"

enum { HOOK_PROBLEM_SIZE = sizeof(((struct node *)0)->problems[0]) };

struct hook;

// `wake` is called when it has caught up, or its problem has changed. Returns NULL without memory.
struct hook *hook_new(sd_event *loop, struct node *node, void (*wake)(void *context),
                      void *context);
void hook_free(struct hook *hook);

// Returns -errno, and says why in `message`, if daemon.on_change cannot be run.
int hook_check_program(const struct settings *settings, char message[HOOK_PROBLEM_SIZE]);
// Call it at the start and after a reload, so that a bad path is reported before it is needed.
void hook_apply_settings(struct hook *hook);

// Reaps the last run and starts the next. A run that failed goes into the status's `problems`.
void hook_advance(struct hook *hook);

// For when the log has dropped changes that the hook had not seen.
void hook_report_lost_changes(struct hook *hook);
