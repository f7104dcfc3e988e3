// Loads the settings: first the defaults, then the file, then each --set.
#pragma once

#include "monitor/settings/data.h"

#define DEFAULT_SETTINGS_FILE "/etc/gpuvet/gpuvet.conf"

enum { MAX_OVERRIDES = 64 };

// Where settings come from: --config and each --set.
struct settings_source {
    const char *file; // NULL for the default file, which need not exist
    const char *overrides[MAX_OVERRIDES];
    int32_t override_count;
};

// On failure `error` names the cause, and `settings` holds the defaults with whatever could be
// understood, so that `check` can still find the daemon or its stored verdicts.
int settings_load(const struct settings_source *source, struct settings *settings,
                  char error[SETTINGS_ERROR_SIZE]);

// Validates each --set, and reads no file.
int settings_check_overrides(const struct settings_source *source, char error[SETTINGS_ERROR_SIZE]);
