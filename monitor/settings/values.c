#include "monitor/settings/values.h"

#include <stdio.h>
#include <string.h>

#include "monitor/settings/duration.h"

static bool is_number_up_to(const char *text, long most) {
    return *text && !text[strspn(text, DIGITS)] && strtol(text, NULL, 10) <= most;
}

static bool is_none(const char *value) {
    return !*value || strcasecmp(value, "none") == 0;
}

static int store_text(const struct setting *setting, const char *value, char *member, char *error) {
    if (strlen(value) >= setting->size)
        return REFUSE(error, "\"%.40s...\" is too long; use at most %zu bytes", value,
                      setting->size - 1);
    char clean[PATH_MAX];
    TEXT_SET(clean, value);
    if (strcmp(clean, value) != 0)
        return REFUSE(error, "\"%s\" is not plain UTF-8 text; type it again", value);
    strncpy(member, value, setting->size);
    return 0;
}

static int store_path(const struct setting *setting, const char *value, const char *folder,
                      char *member, char *error) {
    if (!*value && *setting->default_text)
        return REFUSE(error, "the value is empty; give a path, such as %s", setting->default_text);
    if (*value == '~')
        return REFUSE(error, "nothing expands the ~ in \"%s\"; give the whole path", value);
    if (!*value || *value == '/' || !folder)
        return store_text(setting, value, member, error);

    CLEANUP(freep) char *path = NULL;
    if (asprintf(&path, "%s/%s", folder, value) < 0)
        return REFUSE(error, "out of memory");
    return store_text(setting, path, member, error);
}

static bool is_address(const char *value) {
    const char *colon = strrchr(value, ':');
    if (!colon || !is_number_up_to(colon + 1, UINT16_MAX))
        return false;
    if (*value == '[')
        return colon > value + 2 && value + 1 + strcspn(value + 1, "[] /") == colon - 1 &&
               colon[-1] == ']';
    return value + strcspn(value, ":[] /,*") == colon;
}

static int store_address(const struct setting *setting, const char *value, char *member,
                         char *error) {
    if (is_none(value) || strcasecmp(value, "off") == 0)
        return store_text(setting, "", member, error);
    if (!is_address(value))
        return REFUSE(error,
                      "\"%.80s\" is not an address and a port; write 127.0.0.1:10180, "
                      "[::1]:10180, or :10180 for every address",
                      value);
    return store_text(setting, value, member, error);
}

static int store_duration(const struct setting *setting, const char *value, int64_t *member,
                          char *error) {
    int64_t duration = 0;
    if (duration_read(value, &duration, error) < 0)
        return -EINVAL;
    if (duration < duration_parse(setting->least))
        return REFUSE(error, "\"%.80s\" is too short; use %s or more", value, setting->least);
    *member = duration;
    return 0;
}

static const char *unit_of(const char *duration) {
    return duration + strspn(duration, DIGITS "." BLANKS);
}

// Removes any warning about this setting's previous value, and returns a free buffer for a new
// warning.
static char *clear_warning(const struct setting *setting, struct settings *settings) {
    char *place = settings->warnings[0];
    for (size_t i = MAX_SETTING_WARNINGS; i-- > 0;) {
        char *warning = settings->warnings[i];
        if (strncmp(warning, setting->key, strlen(setting->key)) == 0)
            warning[0] = '\0';
        place = *warning ? place : warning;
    }
    return place;
}

// Stores how long history is kept. If the unit is missing, or is "m" (minutes or months), warns and
// keeps everything, because deleted history cannot be restored.
static int store_retention(const struct setting *setting, const char *value,
                           struct settings *settings, char *error) {
    if (store_duration(setting, value, &settings->history, error) < 0)
        return -EINVAL;
    const char *unit = unit_of(value);
    char *warning = clear_warning(setting, settings);
    if (*unit && strcasecmp(unit, "m") != 0)
        return 0;
    settings->history = INT64_MAX / 2;
    text_format(warning, MESSAGE_SIZE,
                "%s is \"%.40s\": %s? Write the unit as %s or d; until then no history is deleted",
                setting->key, value, *unit ? "minutes or months" : "seconds or days",
                *unit ? "min" : "s");
    return 0;
}

// Stores a duration that could plausibly be months long, and warns that "M" means minutes.
static int store_period(const struct setting *setting, const char *value, struct settings *settings,
                        int64_t *member, char *error) {
    duration_warn_of_months(setting->key, value, clear_warning(setting, settings));
    return store_duration(setting, value, member, error);
}

static int store_gpu_count(const char *value, int32_t *member, char *error) {
    if (!is_number_up_to(value, MAX_GPUS))
        return REFUSE(error, "\"%.80s\" is not a count of GPUs; use a whole number from 0 to %d",
                      value, MAX_GPUS);
    *member = (int32_t)strtol(value, NULL, 10);
    return 0;
}

static int store_platform(const char *value, bool *platforms, char *error) {
    const bool every_real = strcasecmp(value, "auto") == 0;
    const int named = word_find(&platform_names, value);
    char choices[MESSAGE_SIZE] = "auto";
    for (int platform = 0; platform < PLATFORM_COUNT; platform++)
        TEXT_APPEND(choices, "%s%s", platform < PLATFORM_COUNT - 1 ? ", " : " or ",
                    name_of(&platform_names, platform));
    if (!every_real && named < 0)
        return REFUSE(error, "\"%.80s\" is not a platform; use %s", value, choices);
    for (int platform = 0; platform < PLATFORM_COUNT; platform++)
        platforms[platform] = every_real ? platform != PLATFORM_SIM : platform == named;
    return 0;
}

DEFINE_NAMES(when_busy_names, "skip", "share", "skip_all");

static int store_when_busy(const char *value, enum when_busy *member, char *error) {
    const int choice = word_find(&when_busy_names, value);
    if (choice < 0)
        return REFUSE(error, "\"%.80s\" is not a choice; use skip, share or skip_all", value);
    *member = (enum when_busy)choice;
    return 0;
}

// The words alternate between off and on, so an odd index means on.
DEFINE_NAMES(switch_names, "off", "on", "no", "yes", "false", "true", "0", "1", "none");

static int store_switch(const char *value, bool *member, char *error) {
    const int choice = word_find(&switch_names, value);
    if (choice < 0)
        return REFUSE(error, "\"%.80s\" is not a choice; use on or off", value);
    *member = choice % 2 == 1;
    return 0;
}

static int add_kinds(const char *list, kind_set *member, char *error) {
    char word[GPU_NAME_SIZE], choices[MESSAGE_SIZE] = "";
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (!kind_is_failure(kind))
            TEXT_APPEND(choices, "%s%s", *choices ? ", " : "",
                        name_of(&finding_kind_names, (int)kind));
    while (list_next(&list, word, sizeof word)) {
        const int kind = word_find(&finding_kind_names, word);
        if (kind < 0 || kind_is_failure((enum finding_kind)kind))
            return REFUSE(error, "\"%s\" is not a kind of finding that degrades a GPU; use %s",
                          word, choices);
        *member |= KIND_BIT(kind);
    }
    return 0;
}

static int add_processes(const char *list, struct ignored_processes *member, char *error) {
    char word[PATH_MAX];
    while (list_next(&list, word, sizeof word)) {
        const char *name = basename(word);
        if (member->count == MAX_IGNORED_PROCESSES)
            return REFUSE(error, "at most %d processes can be named", MAX_IGNORED_PROCESSES);
        if (!*name || strlen(name) >= sizeof member->list[0].name || strpbrk(name, "*?"))
            return REFUSE(error,
                          "\"%.80s\" is not a program's name; give it whole, in at most %zu bytes",
                          word, sizeof member->list[0].name - 1);
        TEXT_SET(member->list[member->count++].name, name);
    }
    return 0;
}

static int add_gpus(const char *value, struct gpu_names *member, char *error) {
    struct gpu_names names = *member;
    if (!is_none(value) && gpu_names_parse(value, &names, error) < 0)
        return -EINVAL;
    for (int32_t i = 0; i < names.count; i++)
        if (!gpu_name_is_stable(names.names[i]))
            return REFUSE(error,
                          "\"%s\" is not a stable name for a GPU; use the id or UUID from "
                          "`gpuvet list`",
                          names.names[i]);
    *member = names;
    return 0;
}

int setting_apply(const struct setting *setting, const char *value, const char *folder,
                  struct settings *settings, char error[SETTINGS_ERROR_SIZE]) {
    void *member = (char *)settings + setting->offset;
    switch (setting->type) {
    case SETTING_NAME:
        return store_text(setting, value, member, error);
    case SETTING_PATH:
        return store_path(setting, value, folder, member, error);
    case SETTING_ADDRESS:
        return store_address(setting, value, member, error);
    case SETTING_DURATION:
        return store_duration(setting, value, member, error);
    case SETTING_PERIOD:
        return store_period(setting, value, settings, member, error);
    case SETTING_RETENTION:
        return store_retention(setting, value, settings, error);
    case SETTING_GPU_COUNT:
        return store_gpu_count(value, member, error);
    case SETTING_PLATFORM:
        return store_platform(value, member, error);
    case SETTING_WHEN_BUSY:
        return store_when_busy(value, member, error);
    case SETTING_SWITCH:
        return store_switch(value, member, error);
    case SETTING_GPUS:
        return add_gpus(value, member, error);
    case SETTING_PROBES:
        return is_none(value) ? 0 : probe_set_parse(value, member, error);
    case SETTING_PROCESSES:
        return is_none(value) ? 0 : add_processes(value, member, error);
    case SETTING_KINDS:
        return is_none(value) ? 0 : add_kinds(value, member, error);
    }
    return -EINVAL;
}

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

char *setting_unquote(char *value) {
    // Accept curly quotes too, since word processors and chat programs substitute them in pasted
    // text.
    static const char *const quotes[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};
    value = trim(value);
    const size_t length = strlen(value);
    for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
        const size_t width = strlen(quotes[i][0]);
        if (length >= 2 * width && strncmp(value, quotes[i][0], width) == 0 &&
            strcmp(value + length - width, quotes[i][1]) == 0) {
            value[length - width] = '\0';
            return trim(value + width);
        }
    }
    return value;
}
