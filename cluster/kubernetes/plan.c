#include "cluster/kubernetes/plan.h"

#include <string.h>

#include "cluster/kubernetes/devices.h"
#include "cluster/kubernetes/names.h"

static bool card_has_rule(const struct plan_input *input, const char *card) {
    EACH_IN (rule, input->rules, "items")
        if (strcmp(rule_card(rule), card) == 0)
            return true;
    return false;
}

static bool card_needs_rules(const struct plan_input *input, const char *card) {
    const enum fitness fitness = assessment_of_card(input->assessment, card);
    return input->mode == TAINT_DEVICES && *card &&
           (fitness == FITNESS_FAILED || (fitness == FITNESS_DOUBT && card_has_rule(input, card)));
}

// The admission policy lets us write rules only for the vendors' drivers, and for the pool that has
// the node's name.
static bool device_can_get_rule(const struct plan_input *input, const json_t *device) {
    return input->can_add_rules && dra_driver_is_gpu(text_at(device, "driver")) &&
           text_is(device, "pool", object_name(input->node));
}

static bool device_has_rule(const struct plan_input *input, const json_t *device) {
    EACH_IN (rule, input->rules, "items")
        if (device_is_selected(device, rule_selector(rule)) &&
            text_is(device, "card", rule_card(rule)))
            return true;
    return false;
}

bool plan_adds_rule(const struct plan_input *input, const json_t *device) {
    return card_needs_rules(input, text_at(device, "card")) && device_can_get_rule(input, device) &&
           !device_has_rule(input, device);
}

// A rule outlives its device, so that it is in place when a restarted driver publishes the device
// again. But a reboot can give the device's name to another card.
bool plan_removes_rule(const struct plan_input *input, const json_t *rule) {
    const json_t *device = devices_find(input->devices, rule_selector(rule));
    return !card_needs_rules(input, rule_card(rule)) ||
           (device && !text_is(device, "card", rule_card(rule)));
}

static bool plugin_offers_gpus(const struct plan_input *input) {
    return input->offers_renamed_gpus || node_plugin_resources(input->node).offers_gpus;
}

// Rules do not bind a device plugin, which may offer the same card.
static bool rules_keep_card_out(const struct plan_input *input, const char *card) {
    bool published = input->offer_unread && card_has_rule(input, card);
    EACH_IN (device, input->devices, "items") {
        if (!text_is(device, "card", card))
            continue;
        if (!device_has_rule(input, device) && !device_can_get_rule(input, device))
            return false;
        published = true;
    }
    return published && card_needs_rules(input, card) && !plugin_offers_gpus(input);
}

bool plan_node_offers_gpus(const struct plan_input *input) {
    EACH_IN (device, input->devices, "items")
        if (dra_driver_is_gpu(text_at(device, "driver")) ||
            assessment_has_card(input->assessment, text_at(device, "card")))
            return true;
    // Where nothing hands GPUs out, pods take them straight from the driver.
    const bool hands_out =
        node_plugin_resources(input->node).lists_gpus || length_at(input->rules, "items") > 0;
    return plugin_offers_gpus(input) || input->offer_unread || (input->has_driver && !hands_out);
}

// A node that offers no GPUs can harm no job, and may be waiting for the pods that install its
// driver, which do not tolerate our taint.
bool plan_taints_node(const struct plan_input *input) {
    if (input->mode == TAINT_NONE || !plan_node_offers_gpus(input))
        return false;
    const struct assessment *assessment = input->assessment;
    enum fitness worst = assessment->node;
    for (const struct card_fitness *card = assessment->cards;
         card < assessment->cards + assessment->count; card++)
        if (card->fitness < worst && !rules_keep_card_out(input, card->address))
            worst = card->fitness;
    return worst == FITNESS_FAILED || (worst == FITNESS_DOUBT && node_is_tainted(input->node));
}

// Programs that act on the condition take anything but True for a recovery.
bool plan_condition(const struct assessment *assessment, const json_t *node,
                    enum condition_status *status) {
    static const enum condition_status statuses[] = {[FITNESS_FAILED] = CONDITION_TRUE,
                                                     [FITNESS_DOUBT] = CONDITION_UNKNOWN,
                                                     [FITNESS_GOOD] = CONDITION_FALSE};
    *status = statuses[assessment->worst];
    return *status != CONDITION_UNKNOWN || !text_is(node_condition(node), "status", "True");
}
