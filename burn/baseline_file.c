// Reads a baseline from the output of `gpuvet burn --json`.

#include "burn/baseline.h"

#include <stdio.h>
#include <string.h>

#include "common/file.h"

#include "common/json.h"

#define HOW_TO_MAKE "make one on a good node with `gpuvet burn --json > FILE`"

// A record has under 1 MiB for each GPU.
enum { MAX_RECORD_BYTES = MAX_GPUS << 20 };

void baseline_free(struct baseline *baseline) {
    if (!baseline)
        return;
    for (int32_t i = 0; i < baseline->gpu_count; i++)
        json_decref(baseline->gpus[i].rates);
    links_release(&baseline->links);
    free(baseline);
}

static int read_json(const char *path, json_t **json, char *error) {
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    char why[MESSAGE_SIZE];
    const int result = file ? file_read_json(file, MAX_RECORD_BYTES, json, why) : -errno;
    if (result == -EFBIG)
        return REFUSE(error, "%s is larger than any burn's record, at over %d MiB", path,
                      MAX_RECORD_BYTES >> 20);
    if (result == -EBADMSG)
        return REFUSE(error, "%s is not a burn's record: %s; " HOW_TO_MAKE, path, why);
    return result < 0 ? REFUSE(error, "cannot read %s: %s", path, strerror(-result)) : 0;
}

static bool read_gpu(const json_t *gpu, struct throughput *throughput) {
    const json_t *burn = json_object_get(gpu, "burn"), *cycles = json_object_get(burn, "cycles");
    throughput->rates = json_incref(json_object_get(burn, "rates"));
    TEXT_SET(throughput->runtime, text_at(gpu, "runtime"));
    throughput->cycles = json_number_value(cycles);
    const char *name;
    json_t *rate;
    json_object_foreach (throughput->rates, name, rate)
        if (!json_is_number(rate))
            return false;
    return json_is_object(throughput->rates) && (json_is_number(cycles) || json_is_null(cycles)) &&
           record_from_json(&gpu_identity_record, gpu, &throughput->identity) == 0 &&
           record_from_json(&readings_record, json_object_get(gpu, "telemetry"),
                            &throughput->readings) == 0;
}

static bool read_link(json_t *json, struct links *links) {
    struct link link;
    return json_object_set_new(json, "evidence", json_object()) == 0 &&
           record_from_json(&link_record, json, &link) == 0 && link_joins_two_gpus(&link) &&
           links_put(links, &link) == 0;
}

static int compare_ids(const void *one, const void *other) {
    return strcmp(((const struct throughput *)one)->identity.id,
                  ((const struct throughput *)other)->identity.id);
}

static int read_baseline(const char *path, const json_t *json, struct baseline *baseline,
                         char *error) {
    const json_t *gpus = json_object_get(json, "gpus"), *links = json_object_get(json, "links");
    const char *state = json_string_value(json_object_get(json, "state"));
    if (!state || !json_is_array(links) || json_array_size(gpus) > MAX_GPUS ||
        json_array_size(links) > (size_t)MAX_GPUS * MAX_GPUS)
        return REFUSE(error, "%s is not a burn's record; " HOW_TO_MAKE, path);
    const int found = name_find(&verdict_state_names, state);
    if ((found != STATE_HEALTHY && found != STATE_DEGRADED) || json_array_size(gpus) == 0)
        return REFUSE(error, "%s is of a burn that did not pass (%.20s); " HOW_TO_MAKE, path,
                      state);

    for (size_t i = 0; i < json_array_size(gpus); i++) {
        json_t *gpu = json_array_get(gpus, i);
        if (!json_is_true(json_object_get(json_object_get(gpu, "burn"), "complete")))
            return REFUSE(error, "%s has no whole burn for its GPU number %zu; " HOW_TO_MAKE, path,
                          i + 1);
        if (!read_gpu(gpu, &baseline->gpus[baseline->gpu_count++]))
            return REFUSE(error,
                          "%s has a value of the wrong type in its GPU number %zu; " HOW_TO_MAKE,
                          path, i + 1);
    }
    TEXT_SET(baseline->version, text_at(json, "version"));
    qsort(baseline->gpus, (size_t)baseline->gpu_count, sizeof *baseline->gpus, compare_ids);
    for (size_t i = 0; i < json_array_size(links); i++)
        if (!read_link(json_array_get(links, i), &baseline->links))
            return REFUSE(error, "%s is damaged at its link number %zu; " HOW_TO_MAKE, path, i + 1);
    return 0;
}

int baseline_load(const char *path, struct baseline **baseline, char error[SETTINGS_ERROR_SIZE]) {
    json_auto_t *json = NULL;
    CLEANUP(baseline_freep) struct baseline *made = calloc(1, sizeof *made);
    if (!made)
        return REFUSE(error, "%s", strerror(ENOMEM));
    if (read_json(path, &json, error) < 0 || read_baseline(path, json, made, error) < 0)
        return -EINVAL;
    *baseline = TAKE(made);
    return 0;
}
