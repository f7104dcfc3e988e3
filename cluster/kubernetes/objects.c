#include "cluster/kubernetes/objects.h"

#include <string.h>

#include "cluster/kubernetes/names.h"
#include "monitor/clock.h"

// The API server cuts a generated name's prefix to this many bytes.
enum { NAME_PREFIX_LENGTH = 58 };

static const char *metadata_text(const json_t *object, const char *key) {
    return text_at(json_object_get(object, "metadata"), key);
}

const char *object_name(const json_t *object) {
    return metadata_text(object, "name");
}

static bool taint_is_ours(const json_t *taint) {
    return text_is(taint, "key", TAINT_KEY) && text_is(taint, "effect", TAINT_EFFECT);
}

static json_t *taint_new(void) {
    return json_pack("{ss ss}", "key", TAINT_KEY, "effect", TAINT_EFFECT);
}

bool node_is_tainted(const json_t *node) {
    EACH_IN (taint, json_object_get(node, "spec"), "taints")
        if (taint_is_ours(taint))
            return true;
    return false;
}

json_t *taint_patch(const json_t *node, bool tainted) {
    json_auto_t *taints = json_array();
    EACH_IN (taint, json_object_get(node, "spec"), "taints")
        if (!taint_is_ours(taint) && json_array_append(taints, taint) < 0)
            return NULL;
    if (tainted && json_array_append_new(taints, taint_new()) < 0)
        return NULL;
    return json_pack("{s{ss} s{sO}}", "metadata", "resourceVersion",
                     metadata_text(node, "resourceVersion"), "spec", "taints", taints);
}

const json_t *node_condition(const json_t *node) {
    EACH_IN (condition, json_object_get(node, "status"), "conditions")
        if (text_is(condition, "type", CONDITION_TYPE))
            return condition;
    return NULL;
}

json_t *condition_patch(const json_t *node, enum condition_status status, const char *message,
                        int64_t now) {
    // The reasons for True and False are also those of conf/kubernetes/npd/gpuvet-monitor.json.
    static const struct {
        const char *status, *reason;
    } words[] = {
        [CONDITION_TRUE] = {"True", "GpuvetReportsFailure"},
        [CONDITION_UNKNOWN] = {"Unknown", "GpuvetHasNoVerdict"},
        [CONDITION_FALSE] = {"False", "NoGPUHasFailed"},
    };
    const json_t *old = node_condition(node);
    const bool same_status = text_is(old, "status", words[status].status);
    if (same_status && text_is(old, "message", message))
        return NULL;
    // clang-format off
    return json_pack("{s{s[{ss ss ss ss so so*}]}}", "status", "conditions",
        "type", CONDITION_TYPE,
        "status", words[status].status,
        "reason", words[status].reason,
        "message", message,
        "lastHeartbeatTime", time_to_json(now),
        "lastTransitionTime", same_status ? NULL : time_to_json(now));
    // clang-format on
}

json_t *condition_removal_patch(void) {
    return json_pack("{s{s[{ss ss}]}}", "status", "conditions", "type", CONDITION_TYPE, "$patch",
                     "delete");
}

// The server completes the name, so that no node can take the name of another node's rule. The
// node owns the rule, so that deleting the node deletes it.
json_t *rule_new(const json_t *node, const json_t *device, const char *api_version) {
    char prefix[NAME_PREFIX_LENGTH + 1], label[GPU_NAME_SIZE];
    text_format(prefix, NAME_PREFIX_LENGTH, "gpuvet-%s-%s", object_name(node),
                text_at(device, "device"));
    TEXT_APPEND(prefix, "-");
    for (char *dot = prefix; (dot = strchr(dot, '.'));)
        *dot = '-';
    node_label_value(object_name(node), label);
    // clang-format off
    return json_pack("{ss ss s{ss s{ss} s{ss} s[{ss ss ss ss}]} s{s{ss ss ss} so}}",
        "apiVersion", api_version,
        "kind", "DeviceTaintRule",
        "metadata",
            "generateName", prefix,
            "labels", NODE_LABEL, label,
            "annotations", CARD_ANNOTATION, text_at(device, "card"),
            "ownerReferences",
                "apiVersion", "v1",
                "kind", "Node",
                "name", object_name(node),
                "uid", metadata_text(node, "uid"),
        "spec",
            "deviceSelector",
                "driver", text_at(device, "driver"),
                "pool", text_at(device, "pool"),
                "device", text_at(device, "device"),
            "taint", taint_new());
    // clang-format on
}

const json_t *rule_selector(const json_t *rule) {
    return json_object_get(json_object_get(rule, "spec"), "deviceSelector");
}

const char *rule_card(const json_t *rule) {
    return text_at(json_object_get(json_object_get(rule, "metadata"), "annotations"),
                   CARD_ANNOTATION);
}
