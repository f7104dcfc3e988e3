// Starts a child process, reads its messages, and kills it at its deadline, without ever blocking.
#pragma once

#include <systemd/sd-event.h>

#include "monitor/workers/process_end.h"
#include "monitor/workers/spawn.h"

struct process;

struct process_handlers {
    // Returns how long the next message may take, or -EBADMSG if this one is out of place. NULL
    // for a program that sends none: its standard output is then treated like its standard error.
    int64_t (*message)(void *context, const struct message *message);
    // Called when the process is gone, and once before that if it is stuck. It may free the
    // process.
    void (*ended)(void *context, const struct process_end *end);
    void *context;
};

// The caller blocks SIGCHLD, and calls process_reap whenever it arrives.
int process_start(sd_event *loop, const struct program *program,
                  const struct process_handlers *handlers, struct process **process);

// Ends a worker that an earlier daemon left behind. Returns -ESRCH if it is gone.
int process_adopt(sd_event *loop, int32_t pid, int64_t start_time,
                  const struct process_handlers *handlers, struct process **process);

// Terminates it. A healthy driver can delay an exit, so the process is reported as stuck only
// `kill_timeout` after SIGKILL.
void process_cancel(struct process *process, int64_t kill_timeout);
void process_reap(struct process *process);

// Kills it if it is still there, without waiting.
void process_free(struct process *process);

int32_t process_pid(const struct process *process);
