#include "cluster/kubernetes/enforcer.h"

#include <string.h>

#include "cluster/kubernetes/daemon_client.h"
#include "cluster/kubernetes/devices.h"
#include "cluster/kubernetes/kubelet_client.h"
#include "cluster/kubernetes/names.h"
#include "cluster/kubernetes/plan.h"
#include "common/log.h"
#include "monitor/clock.h"
#include "monitor/store/stored_status.h"

// Without a daemon its files still tell of failures, though of no passes. NULL if there are none.
static json_t *read_status(const struct settings *settings) {
    json_t *status = NULL;
    char ignored[MESSAGE_SIZE];
    if (daemon_get_verdicts(settings, &status, ignored) < 0)
        stored_status_read(settings, &status);
    return status;
}

static int add_rules(const struct api *api, const struct plan_input *input, const char *api_version,
                     char error[MESSAGE_SIZE]) {
    EACH_IN (device, input->devices, "items") {
        if (!plan_adds_rule(input, device))
            continue;
        json_auto_t *rule = rule_new(input->node, device, api_version);
        const int result = api_create_rule(api, rule, error);
        if (result < 0)
            return result;
        log_info("tainted the device %s, which is on %s", text_at(device, "device"),
                 text_at(device, "card"));
    }
    return 0;
}

static int remove_rules(const struct api *api, const struct plan_input *input,
                        const struct rule_list *rules, char error[MESSAGE_SIZE]) {
    EACH_IN (rule, rules->list, "items") {
        if (!plan_removes_rule(input, rule))
            continue;
        const int result = api_delete_rule(api, rules, rule, error);
        if (result < 0)
            return result;
        log_info("lifted the taint of the device %s", text_at(rule_selector(rule), "device"));
    }
    return 0;
}

static int update_node_taint(const struct api *api, const struct plan_input *input,
                             char error[MESSAGE_SIZE]) {
    const bool wanted = plan_taints_node(input);
    if (wanted == node_is_tainted(input->node))
        return 0;
    const int result = api_set_taint(api, input->node, wanted, error);
    if (result == 0 && wanted)
        log_info("tainted the node: %s", input->assessment->message);
    else if (result == 0)
        log_info("lifted the node's taint");
    return result;
}

// New taints go on before old ones come off, so that a failed card is never left without one.
static int update_taints(const struct api *api, struct plan_input *input,
                         const struct rule_list *rules, char error[MESSAGE_SIZE]) {
    const int added = add_rules(api, input, rules->api_version, error);
    input->can_add_rules &= added == 0;
    return update_node_taint(api, input, error) ?: added ?: remove_rules(api, input, rules, error);
}

static int update_condition(const struct api *api, const struct plan_input *input,
                            char error[MESSAGE_SIZE]) {
    enum condition_status status;
    if (!plan_condition(input->assessment, input->node, &status))
        return 0;
    const char *message =
        status == CONDITION_FALSE ? "gpuvet reports no failed GPU" : input->assessment->message;
    json_auto_t *patch = condition_patch(input->node, status, message, moment_now(0).wall);
    return patch ? api_patch_node_status(api, input->node, patch, error) : 0;
}

// The device plugin may have stopped, or be offering the GPUs by a name and ids unknown to us.
static void warn_if_no_gpus_offered(struct enforcer *enforcer, const struct plan_input *input) {
    const bool applies = input->mode != TAINT_NONE && input->assessment->worst == FITNESS_FAILED &&
                         !plan_node_offers_gpus(input);
    if (applies && !enforcer->warned_of_no_gpus)
        log_warning(
            "the node advertises no GPUs that gpuvet recognises, so it is not tainted for %s",
            input->assessment->message);
    enforcer->warned_of_no_gpus = applies;
}

// A resource with an unfamiliar name may be GPUs, which only the kubelet's ids can show. If it does
// not answer we assume so, unless the node also lists a known GPU resource.
static int look_for_renamed_gpus(const struct enforcer *enforcer, const json_t *status,
                                 struct plan_input *input, char error[MESSAGE_SIZE]) {
    const struct plugin_resources resources = node_plugin_resources(input->node);
    if (resources.offers_gpus || !resources.offers_others)
        return 0;
    const struct known_gpus gpus = {status, enforcer->settings->sysfs};
    const int result = kubelet_offers_gpus(enforcer->options->kubelet_socket, &gpus,
                                           &input->offers_renamed_gpus, error);
    input->offer_unread |= result < 0 && !resources.lists_gpus;
    return result;
}

static void warn_if_no_rules(struct enforcer *enforcer, const struct plan_input *input) {
    if (input->mode == TAINT_DEVICES && !input->rules && !enforcer->warned_of_no_rules)
        log_warning("the API offers no DeviceTaintRules, so a failed GPU taints its whole node");
    enforcer->warned_of_no_rules = !input->rules;
}

// Sets `keep_polling` while something is out of service, since the taints then also depend on what
// the node advertises, which changes without the daemon's knowledge. A list that cannot be read is
// reported last, so that it keeps no failed GPU in service.
static int sync_with_api(struct enforcer *enforcer, const json_t *status, bool *keep_polling,
                         char error[MESSAGE_SIZE]) {
    const struct api *api = &enforcer->api;
    json_auto_t *node = NULL, *devices = NULL;
    const int got_node = api_get_node(api, enforcer->node, &node, error);
    if (got_node < 0)
        return got_node;

    CLEANUP(rule_list_release) struct rule_list rules = {0};
    char list_error[MESSAGE_SIZE] = "";
    const int got_devices = api_list_devices(api, enforcer->node, &devices, list_error);
    int listed = api_list_rules(api, enforcer->node, &rules, list_error) ?: got_devices;

    struct assessment assessment;
    assess(status, text_is(node_condition(node), "status", "True"), &assessment);
    struct plan_input input = {&assessment,
                               enforcer->options->taint,
                               node,
                               devices,
                               rules.list,
                               .can_add_rules = rules.list,
                               .offer_unread = got_devices < 0,
                               .has_driver = any_driver_is_ready(status)};
    *keep_polling =
        input.mode != TAINT_NONE && (assessment.worst == FITNESS_FAILED || node_is_tainted(node) ||
                                     length_at(rules.list, "items") > 0);
    if (listed == 0)
        warn_if_no_rules(enforcer, &input);
    if (*keep_polling)
        listed = look_for_renamed_gpus(enforcer, status, &input, list_error) ?: listed;
    warn_if_no_gpus_offered(enforcer, &input);

    const int tainted = update_taints(api, &input, &rules, error);
    const int written =
        (enforcer->options->condition ? update_condition(api, &input, error) : 0) ?: tainted;
    if (written == 0)
        text_format(error, MESSAGE_SIZE, "%s", list_error);
    return written ?: listed;
}

int enforcer_step(void *context, char error[MESSAGE_SIZE]) {
    struct enforcer *enforcer = context;
    json_auto_t *status = read_status(enforcer->settings);
    struct assessment assessment;
    assess(status, false, &assessment);
    const int64_t now = moment_now(0).steady;
    if (now < enforcer->next_sync &&
        memcmp(&assessment, &enforcer->applied, sizeof assessment) == 0)
        return 0;

    bool keep_polling = false;
    const int result = sync_with_api(enforcer, status, &keep_polling, error);
    enforcer->applied = assessment;
    enforcer->next_sync = result < 0 || keep_polling ? now : time_after(now, enforcer->resync);
    return result;
}
