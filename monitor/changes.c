#include "monitor/changes.h"

#include "monitor/json_build.h"
#include "monitor/status.h"

DEFINE_NAMES(event_kind_names, "state", "hold", "release", "pause", "resume", "clear", "fail",
             "burn");

json_t *owners_to_json(const struct node *node, const struct gpu *gpu) {
    json_auto_t *seen = json_object();
    json_t *owners = json_array();
    FOR_EACH_GPU (each, node)
        for (int32_t i = 0; (!gpu || each == gpu) && i < each->schedule.holds.count; i++) {
            const char *owner = each->schedule.holds.list[i].owner;
            if (!json_object_get(seen, owner))
                owners = json_appended(owners, json_string(owner));
            json_object_set_new(seen, owner, json_true());
        }
    return owners;
}

// Logs a change about `gpu`, or about the node if that is NULL. Takes over the caller's reference
// to `members`.
static void add_change(struct node *node, const struct gpu *gpu, enum change_type type,
                       json_t *members, struct moment now) {
    // clang-format off
    json_t *subject = json_pack("{ss? ss? so}",
        "gpu", gpu ? gpu->identity.id : NULL,
        "uuid", gpu ? unless_empty(gpu->identity.uuid) : NULL,
        "holds", owners_to_json(node, gpu));
    // clang-format on
    change_log_add(&node->changes, type, json_merged(subject, members), now);
}

void changes_add_event(struct node *node, const struct gpu *gpu, enum event_kind kind,
                       const char *message, struct moment now) {
    const enum reason reason = gpu ? gpu->published.verdict.reason : node->verdict.reason;
    const struct strike *strike = gpu ? strikes_worst(&gpu->health.strikes) : NULL;
    // clang-format off
    add_change(node, gpu, CHANGE_OF_EVENT, json_pack("{ss ss ss ss so}",
        "kind", name_of(&event_kind_names, (int)kind),
        "state", name_of(&verdict_state_names, (int)reason_state(reason)),
        "reason", name_of(&verdict_reason_names, (int)reason),
        "message", message,
        "evidence", evidence_to_json(node, gpu, strike)), now);
    // clang-format on
}

// Logs that a finding (a problem with a GPU) has begun, if `closed_by` is NULL, or else that it has
// ended and why.
static void add_finding(struct node *node, const struct gpu *gpu, enum change_type type,
                        const struct finding *finding, const char *closed_by, struct moment now) {
    // clang-format off
    add_change(node, gpu, type, json_pack("{ss so ss? ss}",
        "event", closed_by ? "closed" : "opened",
        "finding", finding_to_json(node, gpu, finding),
        "closed_by", closed_by,
        "state", name_of(&verdict_state_names, (int)reason_state(node->verdict.reason))), now);
    // clang-format on
}

void changes_add_finding(struct node *node, const struct gpu *gpu, const struct finding *finding,
                         struct moment now) {
    add_finding(node, gpu, CHANGE_OF_FINDING, finding,
                finding->open ? NULL : name_of(&close_reason_names, (int)finding->close_reason),
                now);
}

void changes_add_driver_event(struct node *node, const struct gpu *gpu,
                              const struct driver_event *event, struct moment now) {
    // Record the event's age, because the driver may have logged it long before we read it.
    const json_int_t age = max64(node_uptime(node, now) - event->last_at, 0);
    add_change(node, gpu, CHANGE_OF_DRIVER_EVENT,
               json_pack("{so sI}", "driver_event", record_to_json(&driver_event_record, event),
                         "age", age),
               now);
}

static const char *why_unwatched(const struct gpu *gpu) {
    return gpu->presence.retired ? name_of(&close_reason_names, CLOSE_OTHER_CARD) : "excluded";
}

// Logs that a failed GPU no longer waits for the test that returns it to service. The record of the
// original problem is gone by now, so a new one of the same kind is made for the log.
static void add_end_of_retest(struct node *node, const struct gpu *gpu, struct moment now) {
    const bool is_watched = gpu_is_watched(node, gpu), passed = gpu->health.pass_counts;
    const enum finding_kind kind = worst_kind(gpu->published.awaited_retests);
    struct finding finding = {.kind = kind, .since = now.wall, .escalated = !kind_is_failure(kind)};
    TEXT_SET(finding.message,
             is_watched && passed ? "it passed its retest" : "it no longer waits for a retest");
    add_finding(node, gpu, CHANGE_OF_SERVICE, &finding,
                !is_watched ? why_unwatched(gpu)
                : passed    ? "retest"
                            : name_of(&close_reason_names, CLOSE_CLEAR),
                now);
}

void changes_check_service(struct node *node, struct gpu *gpu, struct moment now) {
    struct published_verdict *published = &gpu->published;
    const struct findings *findings = &gpu->health.findings;
    const bool is_watched = gpu_is_watched(node, gpu);
    if (published->withdrawn == is_watched)
        FOR_EACH_FINDING (finding, findings)
            if (finding->announced)
                add_finding(node, gpu, CHANGE_OF_SERVICE, finding,
                            is_watched ? NULL : why_unwatched(gpu), now);
    published->withdrawn = !is_watched;

    const kind_set awaited = is_watched ? findings->needs_retest : 0;
    if (published->awaited_retests && !awaited && !findings_failures(findings))
        add_end_of_retest(node, gpu, now);
    published->awaited_retests = awaited;
}
