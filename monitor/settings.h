// The settings: their defaults, the file, and overrides from the command line.
#pragma once

#include <limits.h>

#include "common/gpu.h"
#include "common/round.h"

#define DEFAULT_SETTINGS_FILE "/etc/gpuvet/gpuvet.conf"

enum { MAX_OVERRIDES = 64, SETTINGS_ERROR_SIZE = 1024 };

enum when_busy { WHEN_BUSY_SKIP, WHEN_BUSY_SHARE };

// GPUs as a user names them, with PCI addresses in the form of an id.
struct gpu_names {
    char names[MAX_GPUS][GPU_NAME_SIZE];
    int32_t count;
};

// Plain data, so it can be copied. Durations are in microseconds.
struct settings {
    char listen[256]; // empty for no TCP listener
    char socket[108];
    char state_dir[PATH_MAX];
    int64_t history;
    char node_name[256];
    char tls_certificate[PATH_MAX];
    char tls_key[PATH_MAX];
    char tls_client_ca[PATH_MAX];

    bool platforms[PLATFORM_COUNT]; // those to inspect: `auto` is every real one
    int32_t expected;
    struct gpu_names exclude;
    enum when_busy when_busy;
    int64_t driver_grace;
    char sysfs[PATH_MAX];

    int64_t interval;
    int64_t full_interval;
    int64_t max_age;
    probe_set disable;
    probe_set advisory;
    int64_t timeout;
    int64_t start_timeout;

    char sim_node[PATH_MAX];
};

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

// Adds the GPUs in a list such as "0000:C1:00.0, GPU-5f3a…" to `names`.
int gpu_names_parse(const char *list, struct gpu_names *names, char error[SETTINGS_ERROR_SIZE]);

// Whether `name`, from gpu_names_parse, is this GPU's id, UUID, device file or smi index.
bool gpu_name_matches(const char *name, const struct gpu_identity *gpu);

// "5 min", "250ms", "30": microseconds, or -EINVAL, or -ERANGE.
int64_t duration_parse(const char *text);

// The same, for a duration that a person typed: `error` says what is wrong with it.
int duration_read(const char *text, int64_t *duration, char error[SETTINGS_ERROR_SIZE]);

// Adds the probes in a list such as "shuffle, grid_sync" or "all" to `probes`.
int probe_set_parse(const char *list, probe_set *probes, char error[SETTINGS_ERROR_SIZE]);

// As name_find, but ignores letter case and takes '-' for '_'.
int word_find(const struct names *names, const char *word);
