#include "burn/run.h"

#include <errno.h>

#include "burn/burn.h"
#include "burn/differences.h"
#include "burn/host_memory.h"
#include "monitor/evaluate.h"
#include "monitor/json_build.h"
#include "monitor/status.h"

#define RETRY_INTERVAL (10 * SECOND)

static json_t *new_failures_to_json(const struct burn *burn, const struct burn_state *wanted) {
    json_t *kinds = json_array();
    FOR_EACH_BURN_STATE (state, gpu, burn)
        FOR_EACH_FINDING (finding, &gpu->health.findings)
            if (state == wanted && (burn_state_new_failures(state, gpu) & KIND_BIT(finding->kind)))
                kinds = json_appended(
                    kinds, json_string(name_of(&finding_kind_names, (int)finding->kind)));
    return kinds;
}

static json_t *state_to_json(const struct burn *burn, const struct burn_state *state) {
    if (!state)
        return json_null();
    return json_merged(stats_to_json(&state->stats, burn->finished && state->stage == STAGE_DONE),
                       json_pack("{sf so}", "planned_seconds", in_seconds(burn->options.duration),
                                 "failures", new_failures_to_json(burn, state)));
}

static json_t *burn_to_json(const struct burn *burn, struct moment now) {
    evaluate_node(burn->node, now);
    json_auto_t *status = status_to_json(burn->node, now);
    const json_t *gpus = json_object_get(status, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        json_t *gpu = json_array_get(gpus, i);
        const struct burn_state *state =
            burn_state_find(burn, json_string_value(json_object_get(gpu, "id")));
        if (json_object_set_new(gpu, "burn", state_to_json(burn, state)) < 0)
            return NULL;
    }
    const struct baseline *baseline = burn->options.baseline;
    // clang-format off
    json_t *more = json_pack("{so so so}",
        "links", links_to_json(&burn->links),
        "differences", baseline ? differences_find(baseline, burn->node) : json_array(),
        "not_compared", json_incref(burn->not_compared) ?: json_array());
    // clang-format on
    return json_object_update_new(status, more) < 0 ? NULL : TAKE(status);
}

static void tell_of_new_failures(struct burn *burn, struct moment now) {
    int32_t failures = 0;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        failures += __builtin_popcount(burn_state_new_failures(state, gpu));
    if (failures == burn->failures_told || now.steady < burn->tell_at)
        return;
    json_auto_t *status = burn_to_json(burn, now);
    if (status && burn->options.on_failure(burn->options.failure_context, status))
        burn->failures_told = failures;
    else
        burn->tell_at = moment_now(0).steady + RETRY_INTERVAL;
}

static bool report_and_check_finished(void *context) {
    struct burn *burn = context;
    if (burn->options.on_update)
        burn->options.on_update(burn->options.context, burn);
    // A burn that is ending must not be kept from stopping its workers. Its caller gets all anyway.
    if (burn->options.on_failure && !burn->finished && !burn->node->stopping)
        tell_of_new_failures(burn, moment_now(0));
    return burn->finished;
}

int burn_run(const struct settings *settings, const struct oneshot_request *request,
             const struct burn_options *options, json_t **status, char error[MESSAGE_SIZE]) {
    CLEANUP(node_freep) struct node *node = oneshot_node_new(settings, request);
    CLEANUP(burn_freep)
    struct burn *burn = node ? burn_new(node, options, host_memory_available("")) : NULL;
    if (!burn)
        return -ENOMEM;
    const int result = oneshot_supervise(node, &burn_hooks, report_and_check_finished, burn, error);
    if (result == -EINTR && node_is_inspected(node)) {
        char cause[MESSAGE_SIZE];
        TEXT_FORMAT(cause, "the burn was %s", error);
        burn_interrupt(burn, cause, moment_now(0));
    } else if (result < 0) {
        return result;
    }
    *error = '\0';
    *status = burn_to_json(burn, moment_now(0));
    return *status ? 0 : -ENOMEM;
}
