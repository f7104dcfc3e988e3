#include "daemon/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "monitor/clock.h"
#include "monitor/folder.h"

// A daemon that was just killed may still hold the lock for a moment.
#define LOCK_TIMEOUT SECOND
#define LOCK_POLL (20 * MILLISECOND)

struct state_folder state_folder_at(const char *path) {
    return (struct state_folder){path, -1, -1};
}

void state_folder_close(struct state_folder *folder) {
    if (folder->lock >= 0)
        close(folder->lock);
    if (folder->watcher >= 0)
        close(folder->watcher);
    *folder = state_folder_at(folder->path);
}

// Whether we hold the lock on the folder that is at this path now, and not on a deleted or replaced
// one.
static bool state_folder_is_locked(const struct state_folder *folder) {
    struct stat there, ours;
    return folder->lock >= 0 && stat(folder->path, &there) == 0 &&
           fstat(folder->lock, &ours) == 0 && there.st_dev == ours.st_dev &&
           there.st_ino == ours.st_ino;
}

int state_folder_lock(struct state_folder *folder) {
    if (state_folder_is_locked(folder))
        return 0;
    state_folder_close(folder);
    folder_make(folder->path);
    folder->lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int64_t waited = 0;
         folder->lock >= 0 && flock(folder->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
         waited += LOCK_POLL) {
        if (waited >= LOCK_TIMEOUT) {
            state_folder_close(folder);
            return -EBUSY;
        }
        usleep(LOCK_POLL);
    }
    folder->watcher = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    inotify_add_watch(folder->watcher, folder->path,
                      IN_DELETE | IN_MOVE | IN_CLOSE_WRITE | IN_MOVE_SELF);
    return 0;
}

bool state_folder_read_changes(const struct state_folder *folder) {
    _Alignas(struct inotify_event) char buffer[4096];
    bool touched = false;
    for (ssize_t length; (length = read(folder->watcher, buffer, sizeof buffer)) > 0;)
        for (const char *at = buffer; at < buffer + length;) {
            const struct inotify_event *event = (const void *)at;
            touched |= event->len == 0 || strncmp(event->name, "verdicts", strlen("verdicts")) == 0;
            at += sizeof *event + event->len;
        }
    return touched;
}
