// Parses the settings file, accepting BOMs, any line ending, quotes and lists over several lines.
#pragma once

#include "monitor/settings/data.h"

enum { MAX_SETTINGS_BYTES = 256 * 1024 };

// Applies every line that can be understood, and describes the first that cannot. `text` has
// `length` bytes and then a NUL, and is overwritten. `path` is where it came from.
int settings_file_parse(const char *path, char *text, size_t length, struct settings *settings,
                        char error[SETTINGS_ERROR_SIZE]);
