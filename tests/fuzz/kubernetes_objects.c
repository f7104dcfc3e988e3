// The input is {"status", "node", "slices", "rules"}: what the daemon and the API server might say.
#include "cluster/kubernetes/devices.h"
#include "cluster/kubernetes/plan.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_auto_t *all = json_loadb((const char *)data, size, 0, NULL);
    json_auto_t *devices = devices_from_slices(json_object_get(all, "slices"));
    const json_t *node = json_object_get(all, "node");
    struct assessment assessment;
    assess(json_object_get(all, "status"), size % 2, &assessment);
    assert_clean(assessment.message);

    struct plan_input input = {
        &assessment, TAINT_DEVICES, node,          devices,      json_object_get(all, "rules"),
        true,        size % 3 == 0, size % 5 == 0, size % 7 == 0};
    EACH_IN (device, devices, "items") {
        if (!plan_adds_rule(&input, device))
            continue;
        // A selector with an empty field would taint devices all over the cluster.
        json_auto_t *rule = rule_new(node, device, "v1");
        const json_t *selector = rule_selector(rule);
        assert(*text_at(selector, "driver") && *text_at(selector, "device") &&
               *text_at(selector, "pool") && text_is(selector, "pool", object_name(node)));
    }
    assert(!plan_taints_node(&input) || assessment.worst != FITNESS_GOOD);
    json_auto_t *tainted = taint_patch(node, true), *lifted = taint_patch(node, false);
    assert(node_is_tainted(tainted) && !node_is_tainted(lifted));

    input.mode = TAINT_NONE;
    assert(!plan_taints_node(&input));
    EACH_IN (rule, input.rules, "items")
        assert(plan_removes_rule(&input, rule));
    return 0;
}
