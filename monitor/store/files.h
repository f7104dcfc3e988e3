// Reads and writes the two copies of the stored verdicts. They are overwritten in place, in turn,
// and have space preallocated: a crash can damage only one, and a full disk neither. These calls
// block.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/text.h"

enum { VERDICT_FILES_VERSION = 3, VERDICT_COPIES = 2 };

struct verdict_files {
    char folder[PATH_MAX];
    uint64_t sequence; // of the latest text
    int newest;        // the copy that holds it
    // Set when they could not be read. The next write first renames both to *.SUFFIX-TIME.
    const char *set_aside_suffix;
    struct stat written[VERDICT_COPIES];
};

// Gives the newest undamaged text, which the caller frees. On failure `error` says why, and it
// returns -ENOENT if nothing is stored, -EBADMSG for damage and -EPROTONOSUPPORT for a later
// release's files.
int verdict_files_read(struct verdict_files *files, char **stored, char error[MESSAGE_SIZE]);

// Overwrites the older copy. Call it twice to update both.
int verdict_files_write(struct verdict_files *files, const char *stored);

// Whether both copies are still as our last writes left them.
bool verdict_files_are_intact(const struct verdict_files *files);
