// One worker process: its messages, its deadline and its end. Nothing here ever waits for it.
#pragma once

#include <systemd/sd-event.h>

#include "common/protocol.h"

struct process;

enum process_fate {
    FATE_EXITED,
    FATE_SIGNALLED,
    FATE_TIMED_OUT,
    FATE_GARBLED,
    FATE_CANCELLED,
};

struct process_end {
    enum process_fate fate;
    int code;       // the exit status or the signal
    int64_t waited; // the deadline that it missed
    bool stuck;     // it is still there, long after SIGKILL
    char last_words[MESSAGE_SIZE];
};

struct process_handlers {
    // Returns how long the next message may take, or -EBADMSG if this one is out of place.
    int64_t (*message)(void *context, const struct message *message);
    // Called when the process is gone, and once before that if it is stuck. It may free the
    // process.
    void (*ended)(void *context, const struct process_end *end);
    void *context;
};

// The caller blocks SIGCHLD, and calls process_reap whenever it arrives.
int process_start(sd_event *loop, const char *path, const char *argument, int64_t timeout,
                  const struct process_handlers *handlers, struct process **process);

// Ends a worker that an earlier daemon left behind. Returns -ESRCH if it is gone.
int process_adopt(sd_event *loop, int32_t pid, int64_t born,
                  const struct process_handlers *handlers, struct process **process);

// Ends it. A healthy driver may keep it for a while, so it is not stuck before `patience` is over.
void process_cancel(struct process *process, int64_t patience);
void process_reap(struct process *process);

// Kills it if it is still there, without waiting.
void process_free(struct process *process);

int32_t process_pid(const struct process *process);

// When a process began, in the kernel's ticks, which tells it from a later one with its id.
// UNKNOWN if it is gone.
int64_t process_birth(int32_t pid);
bool process_is_there(int32_t pid, int64_t born);

// Whether the program never got as far as its own code: it, or a library of it, did not load.
bool process_did_not_load(const struct process_end *end);

// "was killed by SIGSEGV", with its last words if it had any.
void process_describe_end(const struct process_end *end, char text[MESSAGE_SIZE]);
