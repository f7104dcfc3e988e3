// Words and lists as people type them.
#pragma once

#include <errno.h>

#include "common/round.h"

enum { SETTINGS_ERROR_SIZE = 1024 };

// Formats a message into `error`, and evaluates to -EINVAL.
#define REFUSE(error, ...) (text_format(error, SETTINGS_ERROR_SIZE, __VA_ARGS__), -EINVAL)

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
// Quotes and brackets belong to no name, so a list may also be written as in JSON or TOML.
#define LIST_SEPARATORS BLANKS ",;\"'[]"

// Takes the next word of `list`, cut to fit, and returns false if there is none.
bool list_next(const char **list, char *word, size_t size);

// Lowers the case, and turns each '-' into '_'.
void word_normalise(char *word);

// Adds the probes in a list such as "shuffle, grid_sync" or "all" to `probes`.
int probe_set_parse(const char *list, probe_set *probes, char error[SETTINGS_ERROR_SIZE]);

// As name_find, but ignores letter case and takes '-' for '_'.
int word_find(const struct names *names, const char *word);
