// Locks the state folder against a second daemon, and watches it in case someone deletes or
// replaces it or the verdict files. These calls wait for the disk.
#pragma once

#include <stdbool.h>

struct state_folder {
    const char *path;
    int lock;    // on the folder itself, since a full disk has no room for a lock file
    int watcher; // an inotify descriptor
};

struct state_folder state_folder_at(const char *path);
void state_folder_close(struct state_folder *folder);

// Makes, locks and watches whatever folder is at the path now. Returns -EBUSY if another daemon has
// it; any other trouble shows when a file is written.
int state_folder_lock(struct state_folder *folder);

// Drains the watcher. Returns true if the verdict files or the folder itself were changed.
bool state_folder_read_changes(const struct state_folder *folder);
