// Reading the small text files of sysfs and procfs, any of which may be absent or refuse.
#pragma once

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/macros.h"

enum { FILE_TEXT_SIZE = 4096 }; // the most that a sysfs attribute holds

struct path {
    char text[PATH_MAX];
};

struct path path_format(const char *format, ...) PRINTF_LIKE(1, 2);

// A path that lasts until the end of the statement.
#define PATH(...) (path_format(__VA_ARGS__).text)

// The prefix for /dev, /proc/driver and the journal's folders. It is empty unless a test sets
// GPUVET_TEST_ROOT.
const char *host_root(void);

// Reads up to `size` - 1 bytes, less trailing space. Returns their count, or a negative errno and
// leaves `text` empty.
int file_read(const char *path, char *text, size_t size);

// Reads a file as one line without control characters. `line` is empty on failure.
void file_read_line(const char *path, char *line, size_t size);

// The decimal or 0x number that a file starts with, or NAN.
double file_read_number(const char *path);

// The last part of a link's target, and empty if there is no such link.
void link_read_name(const char *path, char *name, size_t size);

// The paths in `folder` that match `pattern`, in natural order (2 before 10). Free with globfree.
glob_t folder_list(const char *folder, const char *pattern);

// What follows `prefix`, or NULL if `text` does not start with it.
const char *text_after(const char *text, const char *prefix);

// What follows `prefix`, or all of `text` if it does not start with it.
const char *text_skip(const char *text, const char *prefix);

// In lines such as "key value" or "key: value", where the value of `key` starts; or NULL.
const char *table_find(const char *table, const char *key);

// The number that `key` has in such lines, or NAN.
double table_number(const char *table, const char *key);
