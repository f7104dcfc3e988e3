// Durations as people type them.
#pragma once

#include "monitor/settings/words.h"

// "5 min", "250ms", "30": microseconds, or -EINVAL, or -ERANGE.
int64_t duration_parse(const char *text);

// The same, for a duration that a person typed: `error` says what is wrong with it.
int duration_read(const char *text, int64_t *duration, char error[SETTINGS_ERROR_SIZE]);

// Whether the text has the unit "M", which some tools read as months. If so, `warning` says that.
bool duration_warn_of_months(const char *name, const char *text, char warning[MESSAGE_SIZE]);
