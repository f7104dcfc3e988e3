// The value of every setting.
#pragma once

#include <limits.h>

#include "common/protocol.h"
#include "monitor/findings/kinds.h"
#include "monitor/settings/gpu_names.h"

enum when_busy { WHEN_BUSY_SKIP, WHEN_BUSY_SHARE, WHEN_BUSY_SKIP_ALL };

enum { MAX_SETTING_WARNINGS = 8 }; // at least one for each setting that can have one

struct ignored_processes {
    struct ignored_process list[MAX_IGNORED_PROCESSES];
    int32_t count;
};

// Plain data, so it can be copied. Durations are in microseconds.
struct settings {
    char listen[256]; // empty for no TCP listener
    char socket[108];
    bool job_reports;
    char state_dir[PATH_MAX];
    int64_t history;
    char node_name[256];
    char tls_certificate[PATH_MAX];
    char tls_key[PATH_MAX];
    char tls_client_ca[PATH_MAX];
    char on_change[PATH_MAX];
    int64_t on_change_timeout;
    bool exit_on_new_driver;

    bool platforms[PLATFORM_COUNT]; // those to inspect: `auto` is every real one
    int32_t expected;
    struct gpu_names exclude;
    struct ignored_processes ignore_processes;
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

    kind_set fail_on;
    kind_set ignore;

    char sim_node[PATH_MAX];

    // About values that are valid but ambiguous, such as "6m". Each starts with its key, or is
    // empty.
    char warnings[MAX_SETTING_WARNINGS][MESSAGE_SIZE];
};

#define FOR_EACH_WARNING(each, settings)                                                           \
    for (const char *(each) = (settings)->warnings[0];                                             \
         (each) < (const char *)(&(settings)->warnings + 1); (each) += MESSAGE_SIZE)               \
        if (*(each))
