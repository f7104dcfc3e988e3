#include "monitor/settings/table.h"

#include <string.h>
#include <sys/param.h>

enum { KEY_SIZE = 64 };

#define SETTING(name, member, kind, initial, ...)                                                  \
    {                                                                                              \
        .key = (name), .default_text = (initial), .offset = offsetof(struct settings, member),     \
        .size = sizeof(((struct settings *)0)->member), .type = SETTING_##kind, __VA_ARGS__        \
    }

const struct setting setting_table[] = {
    SETTING("daemon.listen", listen, ADDRESS, "127.0.0.1:10180"),
    SETTING("daemon.socket", socket, PATH, "/run/gpuvet/gpuvet.sock"),
    SETTING("daemon.job_reports", job_reports, SWITCH, "on"),
    SETTING("daemon.state_dir", state_dir, PATH, "/var/lib/gpuvet"),
    SETTING("daemon.history", history, RETENTION, "30d", .least = "1ms"),
    SETTING("daemon.node_name", node_name, NAME, ""),
    SETTING("daemon.tls_certificate", tls_certificate, PATH, ""),
    SETTING("daemon.tls_key", tls_key, PATH, ""),
    SETTING("daemon.tls_client_ca", tls_client_ca, PATH, ""),
    SETTING("daemon.on_change", on_change, PATH, ""),
    SETTING("daemon.on_change_timeout", on_change_timeout, DURATION, "10s", .least = "1ms"),
    SETTING("daemon.exit_on_new_driver", exit_on_new_driver, SWITCH, "off"),

    SETTING("gpus.platform", platforms, PLATFORM, "auto"),
    SETTING("gpus.expected", expected, GPU_COUNT, "0"),
    SETTING("gpus.exclude", exclude, GPUS, ""),
    SETTING("gpus.ignore_processes", ignore_processes, PROCESSES, ""),
    SETTING("gpus.when_busy", when_busy, WHEN_BUSY, "skip"),
    SETTING("gpus.driver_grace", driver_grace, DURATION, "2min", .least = "0"),
    SETTING("gpus.sysfs", sysfs, PATH, "/sys"),

    SETTING("probes.interval", interval, DURATION, "5min", .least = "100ms"),
    SETTING("probes.full_interval", full_interval, PERIOD, "24h", .least = "0"),
    SETTING("probes.max_age", max_age, PERIOD, "7d", .least = "1ms"),
    SETTING("probes.disable", disable, PROBES, ""),
    SETTING("probes.advisory", advisory, PROBES, ""),
    SETTING("probes.timeout", timeout, DURATION, "5s", .least = "1ms"),
    SETTING("probes.start_timeout", start_timeout, DURATION, "60s", .least = "1ms"),

    SETTING("health.fail_on", fail_on, KINDS, ""),
    SETTING("health.ignore", ignore, KINDS, ""),

    SETTING("sim.node", sim_node, PATH, ""),
};

// Levenshtein distance. Both strings must be shorter than KEY_SIZE.
static size_t edit_distance(const char *from, const char *to) {
    const size_t length = strlen(to);
    size_t row[KEY_SIZE];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t replaced = diagonal + (*from != to[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static const char *without_section(const char *key) {
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

// Scores how far a mistyped setting is from `key`. The part after the dot counts most, since a
// right name under the wrong section is a common mistake.
static size_t key_distance(const char *typed, const char *key) {
    return 4 * edit_distance(without_section(typed), without_section(key)) +
           edit_distance(typed, key);
}

const struct setting *setting_find(const char *key) {
    char typed[KEY_SIZE];
    TEXT_SET(typed, key);
    word_normalise(typed);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (strcmp(typed, setting_table[i].key) == 0)
            return &setting_table[i];
    return NULL;
}

void setting_suggest(const char *key, char error[SETTINGS_ERROR_SIZE]) {
    char typed[KEY_SIZE];
    TEXT_SET(typed, key);
    word_normalise(typed);

    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const size_t distance = key_distance(typed, setting_table[i].key);
        nearest = distance < least ? setting_table[i].key : nearest;
        least = MIN(least, distance);
    }
    text_format(error, SETTINGS_ERROR_SIZE, "unknown setting \"%.60s\"; the nearest is %s", key,
                nearest);
}
