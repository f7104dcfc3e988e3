// Decides which taints a node should have, from its assessment and from what the API holds now.
#pragma once

#include "cluster/kubernetes/agent_options.h"
#include "cluster/kubernetes/assessment.h"
#include "cluster/kubernetes/objects.h"

struct plan_input {
    const struct assessment *assessment;
    enum taint_mode mode;
    const json_t *node;
    const json_t *devices; // from devices_from_slices
    const json_t *rules;   // the list of this node's DeviceTaintRules
    bool can_add_rules;
    bool offers_renamed_gpus; // through a device plugin, under a name that does not show it
    bool offer_unread;        // a list that might have shown GPUs could not be read
    bool has_driver;          // the daemon finds one loaded
};

// Whether this item of `devices` needs a rule that it does not have.
bool plan_adds_rule(const struct plan_input *input, const json_t *device);
bool plan_removes_rule(const struct plan_input *input, const json_t *rule);
bool plan_node_offers_gpus(const struct plan_input *input);
bool plan_taints_node(const struct plan_input *input);

// What the condition should say. Returns false if it must stay as it is.
bool plan_condition(const struct assessment *assessment, const json_t *node,
                    enum condition_status *status);
