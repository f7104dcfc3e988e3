// Each setting's key, type, default and place in `struct settings`.
#pragma once

#include <errno.h>

#include "monitor/settings.h"

// Describes a mistake in `error`, and is -EINVAL.
#define REFUSE(error, ...) (text_format(error, SETTINGS_ERROR_SIZE, __VA_ARGS__), -EINVAL)

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
// Quotes and brackets belong to no name, so a list may also be written as in JSON or TOML.
#define LIST_SEPARATORS BLANKS ",;\"'[]"

enum { SETTING_COUNT = 22 };

enum setting_type {
    SETTING_NAME,
    SETTING_PATH,
    SETTING_ADDRESS,
    SETTING_DURATION,
    SETTING_GPU_COUNT,
    SETTING_PLATFORM,
    SETTING_WHEN_BUSY,
    SETTING_GPUS,
    SETTING_PROBES,
};

struct setting {
    const char *key;
    const char *fallback; // the default, as one would type it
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
    return setting->type == SETTING_GPUS || setting->type == SETTING_PROBES;
}

// Stores `value`, or adds it to a list. A relative path starts at `folder`, unless that is NULL.
int setting_apply(const struct setting *setting, const char *value, const char *folder,
                  struct settings *settings, char error[SETTINGS_ERROR_SIZE]);

// Removes blanks, and then one pair of quotes, from both ends.
char *setting_unquote(char *value);

// Makes letters small, and each '-' a '_'.
void word_normalise(char *word);

// Whether a name from gpu_names_parse stays with its GPU: indexes and device files do not.
bool gpu_name_is_lasting(const char *name);
