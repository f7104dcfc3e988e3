#include "history/entry.h"

#include <math.h>
#include <string.h>

#include "common/json.h"

DEFINE_NAMES(change_kind_names, "card_in", "card_out", "driver", "firmware", "start", "stop");

void history_entry_release(struct history_entry *entry) {
    free(entry->evidence);
    free(entry->failed_probes);
    json_decref(entry->json);
}

struct history_entry history_entry_from_change(const struct logged_change *change) {
    json_t *json = json_loads(change->text, 0, NULL);
    struct history_entry entry = {
        .kind = change->type == CHANGE_OF_FINDING        ? ENTRY_FINDING
                : change->type == CHANGE_OF_DRIVER_EVENT ? ENTRY_DRIVER_EVENT
                                                         : ENTRY_EVENT,
        .now = {count_at(json, "wall"), count_at(json, "steady")},
        .age = max64(count_at(json, "age"), 0),
        .change_id = change->id,
        .json = json,
    };
    TEXT_SET(entry.gpu.id, text_at(json, "gpu"));
    TEXT_SET(entry.gpu.uuid, text_at(json, "uuid"));
    return entry;
}

char *history_column_from_json(const json_t *json) {
    const bool has_content = json_is_object(json) || json_array_size(json) > 0;
    return has_content ? json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
}

// Rounds `value` to an integer. Returns UNKNOWN if it is NAN, negative or too large.
static int64_t count_from_real(double value) {
    return value >= 0 && value < 0x1p63 ? llround(value) : UNKNOWN;
}

static int64_t find_bandwidth(const struct measurements *measurements, const char *name) {
    for (int32_t i = 0; i < measurements->rate_count; i++)
        if (strcmp(measurements->rates[i].name, name) == 0)
            return count_from_real(measurements->rates[i].per_second);
    return UNKNOWN;
}

void history_entry_set_round(struct history_entry *entry, const struct round *round,
                             const json_t *document) {
    json_auto_t *failed = json_array();
    double gpu_seconds = 0, checked = 0;
    EACH_IN (json, document, "probes") {
        const enum probe_id probe = (enum probe_id)name_find(&probe_names, text_at(json, "name"));
        const enum probe_result result = round_probe_result(round, probe);
        gpu_seconds += fmax(round->probes[probe].gpu_seconds, 0);
        checked += fmax((double)round->probes[probe].results_checked, 0);
        if (result == RESULT_FAIL || result == RESULT_TIMEOUT || result == RESULT_ERROR)
            json_array_append(failed, json);
    }
    entry->age = entry->now.steady - round->started.steady;
    entry->failed_probes = history_column_from_json(failed);
    entry->round = (struct round_entry){
        .level = round->plan.level,
        .outcome = round_outcome(round),
        .seed = round->plan.seed,
        .started = round->started.wall,
        .duration = round->duration,
        .gpu_duration = gpu_seconds > 0 ? count_from_real(gpu_seconds * SECOND) : UNKNOWN,
        .results_checked = checked > 0 ? count_from_real(checked) : UNKNOWN,
        .memory = find_bandwidth(&round->measurements, "memory"),
        .to_device = find_bandwidth(&round->measurements, "to_device"),
        .to_host = find_bandwidth(&round->measurements, "to_host"),
    };
    TEXT_SET(entry->round.message, text_at(document, "message"));
}

struct error_counts error_counts_from_readings(const struct readings *readings) {
    return (struct error_counts){
#define X(name, help) .name = count_from_real(readings->name),
        ERROR_READINGS(X)
#undef X
    };
}

json_t *error_counts_to_json(const struct error_counts *counts) {
    json_t *json = json_object();
#define X(name, help)                                                                              \
    if (counts->name != UNKNOWN)                                                                   \
        json_object_set_new(json, #name, json_integer(counts->name));
    ERROR_READINGS(X)
#undef X
    return json;
}
