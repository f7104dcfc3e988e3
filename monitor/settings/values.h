// Parses and validates one setting's value, and stores it in `struct settings`.
#pragma once

#include "monitor/settings/table.h"

// Stores `value`, or adds it to a list. A relative path starts at `folder`, unless that is NULL.
int setting_apply(const struct setting *setting, const char *value, const char *folder,
                  struct settings *settings, char error[SETTINGS_ERROR_SIZE]);

// Removes blanks, and then one pair of quotes, from both ends.
char *setting_unquote(char *value);
