// Opens the history's file, and replaces it if it is damaged. It is open only during a call, so an
// operator may copy, move or delete it at any time. Every call here may wait for the disk.
#pragma once

#include <limits.h>

#include "history/entry.h"
#include "history/query.h"

struct history_file {
    char path[PATH_MAX];
    char error[MESSAGE_SIZE]; // why the last call failed; empty if it did not
    bool is_written; // by our last write, so if it is gone, it was deleted and the history is empty
    // A new file seemed damaged too. Renaming one after another would fill the disk.
    bool replacement_failed;
};

// Returns -ENAMETOOLONG if the path does not fit.
int history_file_init(struct history_file *file, const char *state_dir);

// These return -EPROTO for a newer version's file, and -EIO for any other failure.
int history_file_add(struct history_file *file, const struct history_entries *entries,
                     int64_t retention);
// A query never creates, migrates or renames the file.
int history_file_query(struct history_file *file, const struct history_query *query, char **answer);
