// A thread for disk I/O, so that the event loop never blocks on it. This module only lets each wake
// the other. The caller keeps the data that they share, under `lock`.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

struct disk_thread {
    pthread_mutex_t lock; // never held while the disk is used
    atomic_bool stopping; // `work` should finish its writes and return

    pthread_t id;
    int work_fd, notify_fd;
    sd_event_source *notify_source;
    void (*on_notified)(void *context);
    void *context;
};

// Runs `work` on the thread. A thread that did not start leaves nothing to release.
int disk_thread_start(struct disk_thread *thread, sd_event *loop, void *(*work)(void *context),
                      void (*on_notified)(void *context), void *context);
void disk_thread_wake(const struct disk_thread *thread);
// Waits a bounded time. If it returns false the thread is still running, so free nothing it uses.
bool disk_thread_stop(struct disk_thread *thread);

// For the thread. Returns true when woken or timed out, and false if only `other_fd` is readable.
// `other_fd` and `timeout_ms` may be -1.
bool disk_thread_wait(const struct disk_thread *thread, int other_fd, int timeout_ms);
// For the thread. Has `on_notified` called on the loop. Several calls may result in one.
void disk_thread_notify_loop(const struct disk_thread *thread);
