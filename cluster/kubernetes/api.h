// The API server, as a pod reaches it. Each function fails as `request_json` does.
#pragma once

#include <limits.h>

#include "common/json.h"
#include "common/text.h"

struct api {
    char server[MESSAGE_SIZE];
    char token_file[PATH_MAX];
    char ca_file[PATH_MAX];
};

// A list of DeviceTaintRules, with the version of the API that served it.
struct rule_list {
    json_t *list; // NULL if the cluster has no such API, or we may not use it
    const char *api_version;
};

// Reads the pod's environment.
int api_init(struct api *api, char error[MESSAGE_SIZE]);

int api_get_node(const struct api *api, const char *name, json_t **node, char error[MESSAGE_SIZE]);
// One page of the list. `token` is the last page's `continue`, or empty.
int api_list_nodes(const struct api *api, const char *token, json_t **page,
                   char error[MESSAGE_SIZE]);
// Adds or removes our taint, and reads the node again if another writer came between.
int api_set_taint(const struct api *api, const json_t *node, bool tainted,
                  char error[MESSAGE_SIZE]);
int api_patch_node_status(const struct api *api, const json_t *node, const json_t *patch,
                          char error[MESSAGE_SIZE]);

// The node's DRA devices, as `devices_from_slices` gives them. A cluster without DRA has none.
int api_list_devices(const struct api *api, const char *node, json_t **devices,
                     char error[MESSAGE_SIZE]);

// Our rules for one node, or with NULL for all.
int api_list_rules(const struct api *api, const char *node, struct rule_list *rules,
                   char error[MESSAGE_SIZE]);
int api_create_rule(const struct api *api, const json_t *rule, char error[MESSAGE_SIZE]);
int api_delete_rule(const struct api *api, const struct rule_list *rules, const json_t *rule,
                    char error[MESSAGE_SIZE]);

static inline void rule_list_release(struct rule_list *rules) {
    json_decref(rules->list);
}
