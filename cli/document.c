#include "cli/document.h"

#include <string.h>

#include "common/log.h"

enum state state_of(const json_t *object) {
    const int state = name_find(&verdict_state_names, text_at(object, "state"));
    return state < 0 ? STATE_UNKNOWN : (enum state)state;
}

static bool gpu_has_name(const json_t *gpu, const char *name) {
    struct gpu_identity identity = {.index = (int32_t)count_at(gpu, "index")};
    TEXT_SET(identity.id, text_at(gpu, "id"));
    TEXT_SET(identity.uuid, text_at(gpu, "uuid"));
    TEXT_SET(identity.device, text_at(gpu, "device"));
    return gpu_name_matches(name, &identity);
}

bool gpu_is_named(const json_t *gpu, const struct gpu_names *names) {
    for (int32_t i = 0; i < names->count; i++)
        if (gpu_has_name(gpu, names->names[i]))
            return true;
    return names->count == 0;
}

static bool status_has_gpu_named(const json_t *status, const char *name) {
    EACH_IN (gpu, status, "gpus")
        if (gpu_has_name(gpu, name))
            return true;
    return false;
}

const char *status_find_unknown_gpu(const json_t *status, const struct gpu_names *names) {
    for (int32_t i = 0; i < names->count; i++)
        if (!status_has_gpu_named(status, names->names[i]))
            return names->names[i];
    return NULL;
}

void tally_add_words(struct tally *tally, const char *reason, const char *action) {
    const int known_reason = name_find(&verdict_reason_names, reason);
    const int known_action = name_find(&verdict_action_names, action);
    if (known_reason < 0)
        tally->count++;
    else
        tally_add(tally, (enum reason)known_reason,
                  known_action < 0 ? ACTION_NONE : (enum action)known_action);
}

// The state leads, since `check` may have changed it, and since an older daemon gives no rank.
int64_t gpu_rank(const json_t *gpu, enum state state) {
    return (int64_t)state * INT32_MAX + count_at(gpu, "rank");
}

static bool status_has_id(const json_t *status, const json_t *id) {
    EACH_IN (gpu, status, "gpus")
        if (json_equal(json_object_get(gpu, "id"), id))
            return true;
    return false;
}

// Keeps only the steps for GPUs that are still in the document.
static void narrow_advice(json_t *status) {
    json_t *steps = json_object_get(status, "advice");
    for (size_t i = json_array_size(steps); i-- > 0;) {
        json_t *ids = json_object_get(json_array_get(steps, i), "gpus");
        for (size_t j = json_array_size(ids); j-- > 0;)
            if (!status_has_id(status, json_array_get(ids, j)))
                json_array_remove(ids, j);
        if (json_array_size(ids) == 0)
            json_array_remove(steps, i);
    }
}

static void copy_verdict_of_worst_gpu(json_t *status) {
    const json_t *worst = NULL;
    EACH_IN (gpu, status, "gpus")
        if (!worst || gpu_rank(gpu, state_of(gpu)) < gpu_rank(worst, state_of(worst)))
            worst = gpu;
    static const char *const verdict[] = {"state", "reason", "message", "action"};
    for (size_t i = 0; i < ARRAY_SIZE(verdict); i++)
        json_object_set(status, verdict[i], json_object_get(worst, verdict[i]) ?: json_null());
    json_object_set(status, "worst_gpu", json_object_get(worst, "id"));

    // As for a whole node, the action is the strongest among the GPUs in that state.
    struct tally alike = {0};
    EACH_IN (gpu, status, "gpus")
        if (state_of(gpu) == state_of(worst))
            tally_add_words(&alike, text_at(gpu, "reason"), text_at(gpu, "action"));
    if (alike.action != ACTION_NONE)
        json_object_set_new(status, "action",
                            json_string(name_of(&verdict_action_names, (int)alike.action)));
}

bool status_narrow(json_t *status, const struct gpu_names *names) {
    const char *unknown = status_find_unknown_gpu(status, names);
    if (unknown)
        log_error("no GPU is called \"%s\"; `gpuvet status` lists them", unknown);
    if (unknown || names->count == 0)
        return !unknown;

    json_t *gpus = json_object_get(status, "gpus");
    for (size_t i = json_array_size(gpus); i-- > 0;)
        if (!gpu_is_named(json_array_get(gpus, i), names))
            json_array_remove(gpus, i);
    copy_verdict_of_worst_gpu(status);
    narrow_advice(status);
    return true;
}

int state_exit_status(enum state state) {
    static const int statuses[] = {[STATE_HEALTHY] = 0,
                                   [STATE_DEGRADED] = 1,
                                   [STATE_FAILED] = 2,
                                   [STATE_UNKNOWN] = 3,
                                   [STATE_UNTESTED] = 3};
    return statuses[state];
}
