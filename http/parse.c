#include "http/parse.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/json.h"
#include "monitor/clock.h"

DEFINE_NAMES(control_command_names, "run", "hold", "release", "pause", "resume", "clear", "fail",
             "record");

#define MAX_WAIT_SECONDS 600.0
#define MAX_BURN_SECONDS (30 * 86400.0)
#define MAX_PAUSE_SECONDS (100 * 365 * 86400.0)

static PRINTF_LIKE(2, 3) int refuse(char error[MESSAGE_SIZE], const char *format, ...) {
    TEXT_FORMAT_VARARGS(error, MESSAGE_SIZE, format);
    return -EINVAL;
}

// Refuses a blank name: skipping it could leave the list empty, which means every GPU.
static int add_gpu(const char *name, struct gpu_names *names, char error[MESSAGE_SIZE]) {
    if (!name || !name[strspn(name, ", \t\r\n")])
        return refuse(error, "a GPU's name must be its id, UUID, device file or index, as text");
    char why[SETTINGS_ERROR_SIZE];
    return gpu_names_parse(name, names, why) < 0 ? refuse(error, "%s", why) : 0;
}

static int read_gpus(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    if (!json_is_array(value))
        return refuse(error, "\"gpus\" must be a list, such as [\"0000:c1:00.0\"]");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (add_gpu(json_string_value(json_array_get(value, i)), &control->gpus, error) < 0)
            return -EINVAL;
    return 0;
}

static int read_all(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    (void)control;
    return json_is_boolean(value) ? 0 : refuse(error, "\"all\" must be true or false");
}

static int read_text(const json_t *value, const char *key, char *text, size_t size,
                     char error[MESSAGE_SIZE]) {
    if (!json_is_string(value) || json_string_length(value) >= size)
        return refuse(error, "\"%s\" must be text of at most %zu bytes", key, size - 1);
    text_format(text, size, "%s", json_string_value(value));
    return 0;
}

static int read_owner(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    return read_text(value, "owner", control->owner, sizeof control->owner, error);
}

static int read_reason(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    return read_text(value, "reason", control->reason, sizeof control->reason, error);
}

static int read_seconds(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    const double seconds = json_number_value(value);
    if (seconds <= 0 || seconds > MAX_PAUSE_SECONDS)
        return refuse(error, "\"seconds\" must be a number above 0, and within 100 years");
    control->duration = (int64_t)ceil(seconds * SECOND);
    return 0;
}

static int read_wait(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    const double seconds = json_number_value(value);
    if (!json_is_number(value) || seconds < 0 || seconds > MAX_WAIT_SECONDS)
        return refuse(error, "a hold may wait from 0 to %g seconds", MAX_WAIT_SECONDS);
    control->wait = (int64_t)ceil(seconds * SECOND);
    return 0;
}

static int read_force(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    control->force = json_is_true(value);
    return json_is_boolean(value) ? 0 : refuse(error, "\"force\" must be true or false");
}

static int read_level(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    const int level =
        json_is_string(value) ? name_find(&level_names, json_string_value(value)) : -1;
    if (level < 0)
        return refuse(error, "\"level\" must be \"quick\" or \"full\"");
    control->level = (enum level)level;
    return 0;
}

static int read_uuid(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    return read_text(value, "uuid", control->work.gpu.uuid, sizeof control->work.gpu.uuid, error);
}

static int read_count(const json_t *value, const char *key, int32_t *count,
                      char error[MESSAGE_SIZE]) {
    const json_int_t number = json_integer_value(value);
    *count = (int32_t)number;
    return json_is_integer(value) && number >= 0 && number <= MAX_UNITS
               ? 0
               : refuse(error, "\"%s\" must be a whole number from 0 to %d", key, MAX_UNITS);
}

static int read_units(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    return read_count(value, "units", &control->work.failure.units, error);
}

// clang-format off
DEFINE_RECORD(origin_record, struct strike,
    FIELD(struct strike, probe, FIELD_TEXT),
    FIELD(struct strike, seed, FIELD_COUNT),
    FIELD(struct strike, units_wrong, FIELD_COUNT));
// clang-format on

static bool is_burn_length(double seconds) {
    return seconds > 0 && seconds <= MAX_BURN_SECONDS;
}

// A finding of a kind that no probe opens has no evidence, and is taken only from a burn.
static int read_finding(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    const json_t *evidence = json_object_get(value, "evidence");
    const json_t *burn = json_object_get(evidence, "burn");
    const int kind = name_find(&finding_kind_names, text_at(value, "kind"));
    struct strike strike;
    record_init(&origin_record, &strike);
    if (kind < 0 || !*text_at(value, "message") ||
        ((KIND_BIT(kind) & ROUND_FAILURES) &&
         (record_from_json(&origin_record, evidence, &strike) < 0 || strike.seed >= SEED_LIMIT ||
          record_from_json(&evidence_record, evidence, &strike.evidence) < 0)) ||
        (burn && (record_from_json(&burn_origin_record, burn, &strike.burn) < 0 ||
                  !is_burn_length(strike.burn.seconds))))
        return refuse(error, "\"finding\" must be a probe's failure, with its evidence, as the "
                             "status document has it");
    strike.kind = (enum finding_kind)kind;
    strike.units = control->work.failure.units;
    TEXT_SET(strike.message, text_at(value, "message"));
    control->work.failure = strike;
    return 0;
}

static int read_identity(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    struct gpu_identity *gpu = &control->work.gpu;
    return record_from_json(&gpu_identity_record, value, gpu) == 0 && *gpu->id && *gpu->card
               ? 0
               : refuse(error, "\"identity\" must describe a GPU, as the status document does");
}

static int read_burn(const json_t *value, struct control *control, char error[MESSAGE_SIZE]) {
    struct recorded_work *work = &control->work;
    work->burn_seconds = real_at(value, "planned_seconds");
    if (!is_burn_length(work->burn_seconds))
        return refuse(error, "\"burn\" must have \"planned_seconds\", above 0 and within 30 days");
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++) {
        const char *word =
            text_at(json_object_get(value, "probes"), name_of(&probe_names, (int)probe));
        const int result = name_find(&probe_result_names, word);
        const bool ran = result == RESULT_PASS || result == RESULT_FAIL;
        work->results[probe] =
            ran || result == RESULT_UNSUPPORTED ? (enum probe_result)result : RESULT_SKIPPED;
    }
    const int comparison = name_find(&compared_with_names, text_at(value, "compared_with"));
    work->comparison = comparison < 0 ? COMPARED_WITH_NOTHING : (enum compared_with)comparison;
    EACH_IN (card, value, "linked")
        if (add_gpu(json_string_value(card), &work->linked, error) < 0)
            return -EINVAL;
    return 0;
}

#define ON(command) (1U << CONTROL_##command)

static const struct {
    const char *key;
    unsigned commands;
    int (*read)(const json_t *value, struct control *control, char error[MESSAGE_SIZE]);
} control_keys[] = {
    {"gpus", ON(RUN) | ON(HOLD) | ON(RELEASE) | ON(CLEAR) | ON(FAIL) | ON(RECORD), read_gpus},
    {"all", ON(RUN) | ON(HOLD) | ON(RELEASE) | ON(CLEAR) | ON(FAIL), read_all},
    {"owner", ON(HOLD) | ON(RELEASE), read_owner},
    {"reason", ON(PAUSE) | ON(CLEAR) | ON(FAIL), read_reason},
    {"seconds", ON(PAUSE), read_seconds},
    {"wait_seconds", ON(HOLD), read_wait},
    {"force", ON(CLEAR), read_force},
    {"level", ON(RUN) | ON(RECORD), read_level},
    {"uuid", ON(RECORD), read_uuid},
    {"units", ON(RECORD), read_units},
    {"finding", ON(RECORD), read_finding},
    {"identity", ON(RECORD), read_identity},
    {"burn", ON(RECORD), read_burn},
};

static int read_key(const char *key, const json_t *value, struct control *control,
                    char error[MESSAGE_SIZE]) {
    for (size_t i = 0; i < ARRAY_SIZE(control_keys); i++)
        if (strcmp(key, control_keys[i].key) == 0 &&
            (control_keys[i].commands & 1U << control->command))
            return json_is_null(value) ? 0 : control_keys[i].read(value, control, error);
    return refuse(error, "%s takes no \"%s\": leave it out",
                  name_of(&control_command_names, (int)control->command), key);
}

// Completes a record from keys that may come in any order.
static int finish_record(struct control *control, char error[MESSAGE_SIZE]) {
    struct recorded_work *work = &control->work;
    struct strike *failure = &work->failure;
    const bool from_probe = *failure->message && (KIND_BIT(failure->kind) & ROUND_FAILURES);
    if (control->gpus.count != 1 || !(from_probe || work->burn_seconds > 0))
        return refuse(error,
                      "name one GPU in \"gpus\", and give a probe's \"finding\" or a \"burn\"");
    failure->level = control->level;
    if (*failure->message && work->burn_seconds > 0 && !(failure->burn.seconds > 0))
        strike_set_burn(failure, &(struct burn_origin){.seconds = work->burn_seconds,
                                                       .temperature_celsius = NAN});
    return 0;
}

static int check_control(const struct control *control, bool all, char error[MESSAGE_SIZE]) {
    if (all && control->gpus.count > 0)
        return refuse(error, "give \"gpus\" or \"all\", not both");
    if ((1U << control->command & (ON(CLEAR) | ON(FAIL))) && !all && control->gpus.count == 0)
        return refuse(error, "say what to %s, with \"gpus\" or \"all\": true",
                      name_of(&control_command_names, (int)control->command));
    if (control->command == CONTROL_FAIL && !control->reason[strspn(control->reason, " ")])
        return refuse(error, "say what is wrong, with \"reason\"");
    if ((control->command == CONTROL_HOLD || control->command == CONTROL_RELEASE) &&
        !control->owner[0])
        return refuse(error, "say whose hold it is, with \"owner\"");
    return 0;
}

int control_parse(enum control_command command, const char *body, size_t size,
                  struct control *control, char error[MESSAGE_SIZE]) {
    *control = (struct control){.command = command, .duration = UNKNOWN, .level = LEVEL_QUICK};
    json_error_t why;
    json_auto_t *json = size ? json_loadb(body, size, JSON_REJECT_DUPLICATES, &why) : json_object();
    if (!json_is_object(json))
        return refuse(error, "the body must be a JSON object%s%s", size && !json ? ": " : "",
                      size && !json ? why.text : "");
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value)
        if (read_key(key, value, control, error) < 0)
            return -EINVAL;
    if (command == CONTROL_RECORD)
        return finish_record(control, error);
    return check_control(control, json_is_true(json_object_get(json, "all")), error);
}
