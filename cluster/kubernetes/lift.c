#include "cluster/kubernetes/lift.h"

#include <errno.h>

#include "cluster/kubernetes/objects.h"
#include "common/log.h"

static int lift_rules(const struct api *api, char error[MESSAGE_SIZE]) {
    CLEANUP(rule_list_release) struct rule_list rules = {0};
    int result = api_list_rules(api, NULL, &rules, error);
    EACH_IN (rule, rules.list, "items") {
        log_info("removing the rule %s", object_name(rule));
        result = api_delete_rule(api, &rules, rule, error) ?: result;
    }
    return result;
}

static int lift_node(const struct api *api, const json_t *node, bool condition,
                     char error[MESSAGE_SIZE]) {
    int result = 0;
    if (node_is_tainted(node)) {
        log_info("lifting the taint of %s", object_name(node));
        result = api_set_taint(api, node, false, error);
    }
    json_auto_t *patch = condition_removal_patch();
    if (result == 0 && condition && node_condition(node))
        result = api_patch_node_status(api, node, patch, error);
    return result == -ENOENT ? 0 : result; // the node was deleted meanwhile
}

int lift_everywhere(const struct api *api, bool condition, char error[MESSAGE_SIZE]) {
    int result = lift_rules(api, error);
    char token[PATH_MAX] = "";
    do {
        json_auto_t *page = NULL;
        result = api_list_nodes(api, token, &page, error) ?: result;
        EACH_IN (node, page, "items")
            result = lift_node(api, node, condition, error) ?: result;
        TEXT_SET(token, text_at(json_object_get(page, "metadata"), "continue"));
    } while (*token);
    return result;
}
