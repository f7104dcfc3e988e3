// Reads the syntax that slurm.conf and gres.conf share: Key=Value pairs, comments, continued lines
// and Include.
#pragma once

#include "monitor/settings/words.h"

enum { MAX_CONF_PAIRS = 64 };

struct conf_line {
    const char *file;
    struct {
        const char *key, *value;
    } pairs[MAX_CONF_PAIRS];
    int count; // at least 1
};

struct conf_reader {
    const char *slurm_conf; // Slurm looks for every other file beside this one
    char cluster[64];       // the last ClusterName, which stands for %c in an Include
    int files_read;
    int (*on_line)(const struct conf_line *line, void *context, char *error);
    void *context;
};

// `name` is absolute, or relative to the folder of slurm.conf. Stops at the first error.
int conf_read(struct conf_reader *reader, const char *name, char error[SETTINGS_ERROR_SIZE]);

// These ignore the case of `key`. The value is NULL if the line lacks that key.
const char *conf_value(const struct conf_line *line, const char *key);
bool conf_starts_with(const struct conf_line *line, const char *key);
