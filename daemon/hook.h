// Runs the program in daemon.on_change for each finding that opens or closes. Runs are queued, so
// they happen one at a time, in order, and never block the daemon.
#pragma once

#include <systemd/sd-event.h>

#include "monitor/node.h"

enum { HOOK_PROBLEM_SIZE = sizeof(((struct node *)0)->problems[0]) };

struct hook;

// `wake` is called when hook_advance has work to do. Returns NULL without memory.
struct hook *hook_new(sd_event *loop, struct node *node, void (*wake)(void *context),
                      void *context);
void hook_free(struct hook *hook);

// Returns -errno, and says why in `message`, if daemon.on_change cannot be run.
int hook_check_program(const struct settings *settings, char message[HOOK_PROBLEM_SIZE]);
// Call it at the start and after a reload, so that a bad path is reported before it is needed.
void hook_apply_settings(struct hook *hook);

// `gpu` is NULL for a finding of the node's own.
void hook_add(struct hook *hook, const struct gpu *gpu, const struct finding *finding);

// Reaps the last run and starts the next. A run that failed goes into the status's `problems`.
void hook_advance(struct hook *hook);
