#include "history/query.h"

#include <inttypes.h>
#include <string.h>

DEFINE_NAMES(history_list_names, "rounds", "events", "findings", "driver_events", "changes",
             "cards", "timeline");
DEFINE_NAMES(history_skip_names, "good_rounds", "holds");
DEFINE_NAMES(history_parameter_names, "gpu", "owner", "since", "until", "limit", "only", "skip");

// Parses a list of GPU names. A value such as "," is refused, because its empty list would mean all
// GPUs.
static int parse_gpus(const char *value, struct gpu_names *gpus, char *error) {
    if (gpu_names_parse(value, gpus, error) < 0)
        return -EINVAL;
    return *value && gpus->count == 0
               ? REFUSE(error, "a GPU's name must be its id, UUID, device file or index")
               : 0;
}

static int parse_owner(const char *value, char owner[GPU_NAME_SIZE], char *error) {
    text_format(owner, GPU_NAME_SIZE, "%s", value);
    return strlen(value) < GPU_NAME_SIZE
               ? 0
               : REFUSE(error, "an owner's name has at most %d bytes", GPU_NAME_SIZE - 1);
}

static int parse_limit(const char *value, int32_t *limit, char *error) {
    const long number = *value ? strtol(value, NULL, 10) : DEFAULT_HISTORY_LIMIT;
    if (value[strspn(value, DIGITS)] || number < 1 || number > MAX_HISTORY_LIMIT)
        return REFUSE(error, "limit must be from 1 to %d, not \"%s\"", MAX_HISTORY_LIMIT, value);
    *limit = (int32_t)number;
    return 0;
}

// Parses the comma-separated words in `value`. For each, sets the bit of `set` at its position in
// `names`.
static int parse_set(const char *key, const char *value, const struct names *names, uint32_t *set,
                     char *error) {
    for (char word[32]; list_next(&value, word, sizeof word);) {
        const int found = word_find(names, word);
        char known[MESSAGE_SIZE] = "";
        for (int i = 0; found < 0 && i < names->count; i++)
            TEXT_APPEND(known, "%s, ", name_of(names, i));
        if (found < 0)
            return REFUSE(error, "%s takes %snot \"%s\"", key, known, word);
        *set |= 1U << found;
    }
    return 0;
}

static void append_time(char *text, size_t size, int64_t time) {
    if (time != NEVER)
        text_append(text, size, "@%" PRId64 ".%06" PRId64, time / SECOND, time % SECOND);
}

static void append_set(char *text, size_t size, const struct names *names, uint32_t set) {
    for (int i = 0; i < names->count; i++)
        if (set & 1U << i)
            text_append(text, size, "%s,", name_of(names, i));
}

void history_query_format(const struct history_query *query, struct history_pairs *pairs) {
#define PAIR(name) pairs->text[PARAMETER_##name], sizeof pairs->text[0]
    for (int i = 0; i < PARAMETER_COUNT; i++)
        TEXT_FORMAT(pairs->text[i], "%s=", name_of(&history_parameter_names, i));
    for (int32_t i = 0; i < query->gpus.count; i++)
        text_append(PAIR(GPU), "%s,", query->gpus.names[i]);
    text_append(PAIR(OWNER), "%s", query->owner);
    append_time(PAIR(SINCE), query->window.since);
    append_time(PAIR(UNTIL), query->window.until);
    text_append(PAIR(LIMIT), "%" PRId32, query->limit);
    append_set(PAIR(ONLY), &history_list_names, query->only);
    append_set(PAIR(SKIP), &history_skip_names, query->skip);
}

int history_query_parse(const char *const values[PARAMETER_COUNT], int64_t now,
                        struct history_query *query, char error[MESSAGE_SIZE]) {
#define VALUE(name) (values[PARAMETER_##name] ?: "")
    memset(query, 0, sizeof *query);
    char why[SETTINGS_ERROR_SIZE];
    if (parse_gpus(VALUE(GPU), &query->gpus, why) < 0 ||
        parse_owner(VALUE(OWNER), query->owner, why) < 0 ||
        parse_limit(VALUE(LIMIT), &query->limit, why) < 0 ||
        parse_set("only", VALUE(ONLY), &history_list_names, &query->only, why) < 0 ||
        parse_set("skip", VALUE(SKIP), &history_skip_names, &query->skip, why) < 0) {
        text_format(error, MESSAGE_SIZE, "%s", why);
        return -EINVAL;
    }
    return window_parse(VALUE(SINCE), VALUE(UNTIL), now, &query->window, error);
}
