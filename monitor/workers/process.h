// One child process: its messages, its deadline and its end. Nothing here ever waits for it.
#pragma once

#include <systemd/sd-event.h>

#include "common/protocol.h"
#include "monitor/workers/process_end.h"

struct process;

struct process_handlers {
    // Returns how long the next message may take, or -EBADMSG if this one is out of place. NULL
    // for a program that sends none: its output is then taken as its errors are, up to a limit.
    int64_t (*message)(void *context, const struct message *message);
    // Called when the process is gone, and once before that if it is stuck. It may free the
    // process.
    void (*ended)(void *context, const struct process_end *end);
    void *context;
};

struct program {
    const char *path;
    const char *argument; // its only one, or NULL
    const char *input;    // NULL for none
    int64_t timeout;      // for its first message
};

// The caller blocks SIGCHLD, and calls process_reap whenever it arrives.
int process_start(sd_event *loop, const struct program *program,
                  const struct process_handlers *handlers, struct process **process);

// Ends a worker that an earlier daemon left behind. Returns -ESRCH if it is gone.
int process_adopt(sd_event *loop, int32_t pid, int64_t start_time,
                  const struct process_handlers *handlers, struct process **process);

// Ends it. A healthy driver may keep it for a while, so it is not stuck before `patience` is over.
void process_cancel(struct process *process, int64_t patience);
void process_reap(struct process *process);

// Kills it if it is still there, without waiting.
void process_free(struct process *process);

int32_t process_pid(const struct process *process);
