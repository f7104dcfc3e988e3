// Each setting's key, type, default and place in `struct settings`.
#pragma once

#include "monitor/settings/data.h"

enum { SETTING_COUNT = 29 };

enum setting_type {
    SETTING_NAME,
    SETTING_PATH,
    SETTING_ADDRESS,
    SETTING_DURATION,
    SETTING_PERIOD,
    SETTING_RETENTION,
    SETTING_GPU_COUNT,
    SETTING_PLATFORM,
    SETTING_WHEN_BUSY,
    SETTING_SWITCH,

    SETTING_GPUS,
    SETTING_PROBES,
    SETTING_PROCESSES,
    SETTING_KINDS,
};

struct setting {
    const char *key;
    const char *default_text; // the default, as one would type it
    size_t offset;
    size_t size;
    enum setting_type type;
    const char *least; // the shortest duration allowed
};

extern const struct setting setting_table[SETTING_COUNT];

// Ignores letter case, and takes '-' for '_'. NULL for an unknown key.
const struct setting *setting_find(const char *key);

// Says that `key` is unknown, and names the nearest that is known.
void setting_suggest(const char *key, char error[SETTINGS_ERROR_SIZE]);

static inline bool setting_is_list(const struct setting *setting) {
    return setting->type == SETTING_GPUS || setting->type == SETTING_PROBES ||
           setting->type == SETTING_PROCESSES || setting->type == SETTING_KINDS;
}
