// Reads and writes gpuvet's parts of the API's objects: a Node's taint and condition, and
// DeviceTaintRules.
#pragma once

#include "common/json.h"

enum condition_status { CONDITION_TRUE, CONDITION_UNKNOWN, CONDITION_FALSE };

const char *object_name(const json_t *object);

bool node_is_tainted(const json_t *node);
// A merge patch, which fails with a conflict if the node has changed since it was read.
json_t *taint_patch(const json_t *node, bool tainted);

// Our condition, or NULL.
const json_t *node_condition(const json_t *node);
// A strategic merge patch for the node's status, or NULL if the condition is so already.
json_t *condition_patch(const json_t *node, enum condition_status status, const char *message,
                        int64_t now);
json_t *condition_removal_patch(void);

// A rule that keeps one item of `devices_from_slices` from new claims.
json_t *rule_new(const json_t *node, const json_t *device, const char *api_version);
const json_t *rule_selector(const json_t *rule);
const char *rule_card(const json_t *rule);
