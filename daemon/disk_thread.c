#include "daemon/disk_thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "common/macros.h"

enum { STOP_TIMEOUT_SECONDS = 2 };

static int on_notify_fd(sd_event_source *source, int fd, uint32_t events, void *context) {
    (void)source, (void)events;
    const struct disk_thread *thread = context;
    eventfd_read(fd, &(eventfd_t){0});
    thread->on_notified(thread->context);
    return 0;
}

// Starts the thread with all signals blocked, so that they reach the event loop's signalfd.
static int thread_spawn(struct disk_thread *thread, void *(*work)(void *context)) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = -pthread_create(&thread->id, NULL, work, thread->context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void thread_close_fds(struct disk_thread *thread) {
    thread->notify_source = sd_event_source_disable_unref(thread->notify_source);
    if (thread->work_fd >= 0)
        close(thread->work_fd);
    if (thread->notify_fd >= 0)
        close(thread->notify_fd);
}

int disk_thread_start(struct disk_thread *thread, sd_event *loop, void *(*work)(void *context),
                      void (*on_notified)(void *context), void *context) {
    *thread = (struct disk_thread){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .notify_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .on_notified = on_notified,
        .context = context,
    };
    int error = thread->work_fd < 0 || thread->notify_fd < 0 ? -errno : 0;
    if (error >= 0)
        error = sd_event_add_io(loop, &thread->notify_source, thread->notify_fd, EPOLLIN,
                                on_notify_fd, thread);
    if (error >= 0)
        error = thread_spawn(thread, work);
    if (error < 0)
        thread_close_fds(thread);
    return error;
}

void disk_thread_wake(const struct disk_thread *thread) {
    eventfd_write(thread->work_fd, 1);
}

bool disk_thread_stop(struct disk_thread *thread) {
    thread->stopping = true;
    disk_thread_wake(thread);

    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += STOP_TIMEOUT_SECONDS;
    if (pthread_clockjoin_np(thread->id, NULL, CLOCK_MONOTONIC, &deadline) == 0) {
        thread_close_fds(thread);
        return true;
    }
    thread->notify_source = sd_event_source_disable_unref(thread->notify_source);
    pthread_detach(thread->id);
    return false;
}

bool disk_thread_wait(const struct disk_thread *thread, int other_fd, int timeout_ms) {
    struct pollfd watched[] = {{thread->work_fd, POLLIN, 0}, {other_fd, POLLIN, 0}};
    return poll(watched, ARRAY_SIZE(watched), timeout_ms) == 0 ||
           eventfd_read(thread->work_fd, &(eventfd_t){0}) == 0;
}

void disk_thread_notify_loop(const struct disk_thread *thread) {
    eventfd_write(thread->notify_fd, 1);
}
