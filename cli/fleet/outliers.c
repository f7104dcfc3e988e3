#include "cli/fleet/outliers.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/document.h"
#include "cli/fleet/brief.h"
#include "monitor/findings/speed.h"

#define POWER_LIMIT "power_limit_watts"

struct measurement {
    const json_t *node, *gpu; // their briefs
    const json_t *group;      // its number, and its name
    double value;
    double median; // of its group
    size_t peers;  // the size of its group
};

// `conditions` has all that must be equal for two values of that name to be compared.
static int add(struct outliers *outliers, struct measurement measurement, const char *name,
               const char *conditions) {
    if (!(measurement.value > 0))
        return 0;
    if (outliers->count == outliers->capacity) {
        const size_t capacity = 2 * outliers->capacity + 1024;
        struct measurement *more = reallocarray(outliers->measurements, capacity, sizeof *more);
        if (!more)
            return -ENOMEM;
        outliers->measurements = more;
        outliers->capacity = capacity;
    }
    char key[2 * MESSAGE_SIZE];
    TEXT_FORMAT(key, "%.64s/%s", name, conditions);
    outliers->groups = outliers->groups ?: json_object();
    if (!json_object_get(outliers->groups, key) &&
        json_object_set_new(outliers->groups, key,
                            json_pack("{sI so}", "number",
                                      (json_int_t)json_object_size(outliers->groups), "name",
                                      brief_text(name))) < 0)
        return -ENOMEM;
    measurement.group = json_object_get(outliers->groups, key);
    outliers->measurements[outliers->count++] = measurement;
    return 0;
}

// The longest work that the GPU has done undisturbed, and in `kind` what that was. NULL if none.
static json_t *choose_rates(const json_t *gpu, const char **kind) {
    const json_t *burn = json_object_get(gpu, "burn"), *full = json_object_get(gpu, "full_round"),
                 *round = json_object_get(gpu, "round");
    if (json_is_object(burn)) {
        *kind = "burn";
        return flag_at(burn, "complete") ? json_object_get(burn, "rates") : NULL;
    }
    *kind = json_is_object(full) ? "full" : text_at(round, "level");
    if (json_is_object(full))
        return json_object_get(full, "rates");
    return text_is(round, "outcome", "pass") && !flag_at(gpu, "busy")
               ? json_object_get(round, "rates")
               : NULL;
}

static int add_gpu(struct outliers *outliers, struct measurement measurement, const json_t *status,
                   const json_t *gpu) {
    const json_t *telemetry = json_object_get(gpu, "telemetry");
    char model[MESSAGE_SIZE], conditions[2 * MESSAGE_SIZE];
    TEXT_FORMAT(model, "%s/%s/%" PRId64 "/%d", text_at(gpu, "model"), text_at(gpu, "arch"),
                count_at(gpu, "units"), flag_at(status, "simulated"));
    // Rates are compared at equal limits, so a limit that is too low must show by itself.
    measurement.value = real_at(telemetry, POWER_LIMIT);
    int result = add(outliers, measurement, POWER_LIMIT, model);

    const char *kind = NULL, *name;
    json_t *rates = choose_rates(gpu, &kind), *rate;
    if (json_object_size(rates) > 2 * MAX_RATES) // no release has so many
        return result;
    json_object_foreach (rates, name, rate) {
        const bool is_host_copy = strncmp(name, "to_", 3) == 0;
        // In a round all GPUs copy at once, and beside whatever else the host is doing.
        if (result < 0 || (is_host_copy && strcmp(kind, "burn") != 0))
            continue;
        // Releases differ in their kernels, and so in their rates.
        TEXT_FORMAT(conditions, "%s/%.16s/%.32s/%g", model, kind, text_at(status, "version"),
                    real_at(telemetry, is_host_copy ? "pcie_max_width" : POWER_LIMIT));
        measurement.value = json_number_value(rate);
        result = add(outliers, measurement, name, conditions);
    }
    return result;
}

int outliers_add_node(struct outliers *outliers, const json_t *node, const json_t *status) {
    EACH_IN (gpu, status, "gpus") {
        const struct measurement measurement = {
            .node = node, .gpu = json_array_get(json_object_get(node, "gpus"), gpu_at)};
        if (add_gpu(outliers, measurement, status, gpu) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int compare_numbers(double one, double other) {
    return (one > other) - (one < other);
}

static int compare_by_group_and_value(const void *one, const void *other) {
    const struct measurement *a = one, *b = other;
    return a->group == b->group
               ? compare_numbers(a->value, b->value)
               : compare_numbers(real_at(a->group, "number"), real_at(b->group, "number"));
}

// Puts each GPU's measurements together, the one that is furthest below its median first.
static int compare_by_gpu_and_ratio(const void *one, const void *other) {
    const struct measurement *a = one, *b = other;
    if (a->gpu != b->gpu)
        return (uintptr_t)a->gpu < (uintptr_t)b->gpu ? -1 : 1;
    return compare_numbers(a->value / a->median, b->value / b->median)
               ?: strcmp(text_at(a->group, "name"), text_at(b->group, "name"));
}

// Takes the upper of two middle values, so that one slow node of two is found.
static void find_medians(struct measurement *all, size_t count) {
    qsort(all, count, sizeof *all, compare_by_group_and_value);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].group == all[first].group)
            end++;
        for (size_t i = first; i < end; i++) {
            all[i].median = all[(first + end) / 2].value;
            all[i].peers = end - first;
        }
    }
}

static json_t *outlier_to_json(const struct measurement *worst) {
    const char *name = text_at(worst->group, "name");
    const double ratio = worst->value / worst->median;
    char message[MESSAGE_SIZE];
    if (strcmp(name, POWER_LIMIT) == 0)
        TEXT_FORMAT(message, "its power limit is %.0f W, against a median of %.0f W", worst->value,
                    worst->median);
    else
        TEXT_FORMAT(message, "its %s rate is %.0f%% of the median", name, floor(100 * ratio + .5));
    TEXT_APPEND(message, " among %zu GPUs of its model", worst->peers);

    json_t *outlier = brief_name_gpu(worst->node, worst->gpu);
    json_object_update_new(outlier,
                           json_pack("{ss sf sf sf ss}", "measurement", name, "value", worst->value,
                                     "median", worst->median, "ratio", ratio, "message", message));
    return outlier;
}

json_t *outliers_find(struct outliers *outliers) {
    struct measurement *all = outliers->measurements;
    json_t *list = json_array();
    if (outliers->count == 0)
        return list;
    find_medians(all, outliers->count);
    qsort(all, outliers->count, sizeof *all, compare_by_gpu_and_ratio);
    for (size_t i = 0; i < outliers->count; i++)
        if ((i == 0 || all[i].gpu != all[i - 1].gpu) &&
            is_slow_by_rate(all[i].value, all[i].median))
            json_array_append_new(list, outlier_to_json(&all[i]));
    return list;
}

void outliers_release(struct outliers *outliers) {
    json_decref(outliers->groups);
    free(outliers->measurements);
}
