#include "cluster/kubernetes/assessment.h"

#include <string.h>
#include <sys/param.h>

static bool has_finding(const json_t *subject, const char *kind) {
    EACH_IN (finding, subject, "findings")
        if (text_is(finding, "kind", kind))
            return true;
    return false;
}

// Whether the platform's driver, or with NULL any, may have been unloaded. Without a daemon there
// is no word on drivers. One that hangs, or whose GPUs have left the bus, was not unloaded.
static bool driver_may_be_unloaded(const json_t *status, const char *platform) {
    json_t *drivers = json_object_get(status, "drivers"), *condition;
    const char *name;
    json_object_foreach (drivers, name, condition)
        if ((!platform || strcmp(name, platform) == 0) &&
            (json_is_null(condition) || text_is(drivers, name, "unavailable")))
            return true;
    return !drivers;
}

// Whether the platform's GPUs, or with NULL all, have gone with their driver. An operator that
// upgrades a driver unloads it for longer than its grace, and a taint would keep the new one away.
static bool gpus_left_with_driver(const json_t *status, const char *platform) {
    EACH_IN (gpu, status, "gpus")
        if ((!platform || text_is(gpu, "platform", platform)) &&
            !text_is(gpu, "access", "missing") && !has_finding(gpu, "missing"))
            return false;
    return driver_may_be_unloaded(status, platform);
}

static const json_t *find_failure(const json_t *subject, bool without_driver) {
    EACH_IN (finding, subject, "findings")
        if (text_is(finding, "state", "failed") &&
            !(without_driver && text_is(finding, "kind", "missing")))
            return finding;
    return NULL;
}

static enum fitness assess_gpu(const json_t *status, const json_t *gpu, bool was_failed) {
    if (text_is(gpu, "state", "failed")) {
        if (!text_is(gpu, "reason", "missing") ||
            find_failure(gpu, gpus_left_with_driver(status, text_at(gpu, "platform"))))
            return FITNESS_FAILED;
        // A GPU that is back awaits its retest, whether it was gone alone or with its driver. Only
        // the first has set the condition.
        return was_failed && flag_at(gpu, "owes_round") ? FITNESS_FAILED : FITNESS_DOUBT;
    }
    // A job that outlasts its GPU's pass must not keep a repaired neighbour out of service.
    const bool passed_before_job = text_is(gpu, "reason", "busy") && *text_at(gpu, "last_pass");
    return text_is(gpu, "state", "healthy") || text_is(gpu, "state", "degraded") ||
                   passed_before_job
               ? FITNESS_GOOD
               : FITNESS_DOUBT;
}

// The daemon may doubt the node as a whole, as when it cannot read its stored verdicts. The node's
// reason is then none of its GPUs'.
static bool node_is_in_doubt(const json_t *status) {
    EACH_IN (gpu, status, "gpus")
        if (text_is(gpu, "reason", text_at(status, "reason")))
            return false;
    return length_at(status, "gpus") == 0 || text_is(status, "state", "unknown");
}

static int32_t find_card(const struct assessment *assessment, const char *address) {
    int32_t at = 0;
    while (at < assessment->count && strcmp(assessment->cards[at].address, address) != 0)
        at++;
    return at;
}

static void note_card(struct assessment *assessment, const char *address, enum fitness fitness) {
    const int32_t at = find_card(assessment, address);
    if (at == MAX_GPUS) {
        assessment->node = MIN(assessment->node, fitness);
    } else if (at == assessment->count) {
        TEXT_SET(assessment->cards[at].address, address);
        assessment->cards[assessment->count++].fitness = fitness;
    } else {
        assessment->cards[at].fitness = MIN(assessment->cards[at].fitness, fitness);
    }
}

bool any_driver_is_ready(const json_t *status) {
    const json_t *drivers = json_object_get(status, "drivers");
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        if (text_is(drivers, name_of(&platform_names, (int)platform), "ready"))
            return true;
    return false;
}

void assess(const json_t *status, bool was_failed, struct assessment *assessment) {
    memset(assessment, 0, sizeof *assessment);
    const enum fitness best = node_is_in_doubt(status) ? FITNESS_DOUBT : FITNESS_GOOD;
    assessment->unlisted = text_is(status, "state", "unknown") ? FITNESS_DOUBT : best;
    assessment->node =
        find_failure(status, gpus_left_with_driver(status, NULL)) ? FITNESS_FAILED : best;
    assessment->worst = assessment->node;
    EACH_IN (gpu, status, "gpus") {
        const enum fitness own = assess_gpu(status, gpu, was_failed);
        note_card(assessment, text_at(gpu, "card"), MIN(own, best));
        assessment->worst = MIN(assessment->worst, own);
    }
    if (!status)
        TEXT_SET(assessment->message, "gpuvetd does not answer");
    else if (assessment->worst != FITNESS_GOOD)
        TEXT_FORMAT(assessment->message, "%s%s: %s",
                    flag_at(status, "simulated") ? "[simulated] " : "", text_at(status, "reason"),
                    text_at(status, "message"));
}

enum fitness assessment_of_card(const struct assessment *assessment, const char *address) {
    const int32_t at = find_card(assessment, address);
    return at < assessment->count ? assessment->cards[at].fitness : assessment->unlisted;
}

bool assessment_has_card(const struct assessment *assessment, const char *address) {
    return find_card(assessment, address) < assessment->count;
}
