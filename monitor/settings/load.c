#include "monitor/settings/load.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "monitor/settings/file.h"
#include "monitor/settings/values.h"

static int load_file(const char *named, struct settings *settings, char *error) {
    const char *path = named ? named : DEFAULT_SETTINGS_FILE;
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT && !named)
        return 0;

    CLEANUP(freep) char *text = file ? malloc(MAX_SETTINGS_BYTES + 1) : NULL;
    const size_t length = text ? fread(text, 1, MAX_SETTINGS_BYTES + 1, file) : 0;
    if (!text || ferror(file))
        return REFUSE(error, "cannot read %.400s: %s; fix that, or name another with --config",
                      path, strerror(errno));
    if (length > MAX_SETTINGS_BYTES)
        return REFUSE(error, "%.400s is over %d KiB; check that it is the settings file", path,
                      MAX_SETTINGS_BYTES / 1024);
    text[length] = '\0';
    return settings_file_parse(path, text, length, settings, error);
}

static int load_override(const char *override, struct settings *settings, char *error) {
    CLEANUP(freep) char *key = strdup(override);
    char *value = key ? strchr(key, '=') : NULL;
    if (!value)
        return REFUSE(error, "--set \"%.80s\" has no value; write --set section.key=value",
                      override);
    *value++ = '\0';

    char problem[SETTINGS_ERROR_SIZE];
    const char *name = setting_unquote(key);
    const struct setting *setting = setting_find(name);
    if (!setting) {
        setting_suggest(name, problem);
        return REFUSE(error, "--set: %s", problem);
    }
    if (setting_is_list(setting))
        memset((char *)settings + setting->offset, 0, setting->size);
    if (setting_apply(setting, setting_unquote(value), NULL, settings, problem) < 0)
        return REFUSE(error, "--set %s: %s", setting->key, problem);
    return 0;
}

static int check_tls(const struct settings *settings, char *error) {
    if (!*settings->tls_certificate != !*settings->tls_key)
        return REFUSE(error, "TLS needs daemon.tls_certificate and daemon.tls_key; set both");
    if (*settings->tls_client_ca && !*settings->tls_key)
        return REFUSE(error, "daemon.tls_client_ca does nothing without TLS; also set "
                             "daemon.tls_certificate and daemon.tls_key");
    return 0;
}

static int check_health(const struct settings *settings, char *error) {
    const kind_set both = settings->fail_on & settings->ignore;
    if (both)
        return REFUSE(error, "%s is in both health.fail_on and health.ignore; keep it in one",
                      name_of(&finding_kind_names, (int)worst_kind(both)));
    if (settings->ignore & KIND_BIT(FINDING_INTERMITTENT))
        return REFUSE(error, "health.ignore cannot hide intermittent, which is a wrong result or a "
                             "hang; put its probe in probes.advisory if the probe is at fault");
    return 0;
}

int settings_load(const struct settings_source *source, struct settings *settings,
                  char error[SETTINGS_ERROR_SIZE]) {
    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        setting_apply(&setting_table[i], setting_table[i].default_text, NULL, settings, error);

    int result = load_file(source->file, settings, error);
    for (int32_t i = 0; i < source->override_count; i++) {
        char later_error[SETTINGS_ERROR_SIZE];
        if (load_override(source->overrides[i], settings, result < 0 ? later_error : error) < 0)
            result = -EINVAL;
    }

    char host[HOST_NAME_MAX + 1] = "";
    if (!*settings->node_name && gethostname(host, sizeof host) == 0)
        TEXT_SET(settings->node_name, host);
    return result < 0 ? result : check_tls(settings, error) ?: check_health(settings, error);
}

int settings_check_overrides(const struct settings_source *source,
                             char error[SETTINGS_ERROR_SIZE]) {
    struct settings scratch = {0};
    for (int32_t i = 0; i < source->override_count; i++)
        if (load_override(source->overrides[i], &scratch, error) < 0)
            return -EINVAL;
    return 0;
}
