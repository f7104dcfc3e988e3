#include "monitor/findings/findings.h"

#include <string.h>

static bool is_failure(const struct finding *finding) {
    return finding->escalated || kind_is_failure(finding->kind);
}

struct finding *findings_find(const struct findings *findings, enum finding_kind kind) {
    FOR_EACH_FINDING (finding, findings)
        if (finding->kind == kind)
            return (struct finding *)finding;
    return NULL;
}

// Returns the list's entry of this kind. If there is none, inserts one so that the list stays
// sorted, worst first.
static struct finding *find_or_insert(struct findings *findings, enum finding_kind kind) {
    struct finding *place = findings->list, *end = findings->list + findings->count;
    while (place < end && kind_is_worse(place->kind, kind))
        place++;
    if (place == end || place->kind != kind) {
        memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
        findings->count++;
        *place = (struct finding){.kind = kind};
    }
    return place;
}

bool findings_sort(struct findings *findings) {
    const struct findings unsorted = *findings;
    findings->count = 0;
    for (int32_t i = 0; i < unsorted.count; i++)
        *find_or_insert(findings, unsorted.list[i].kind) = unsorted.list[i];
    return findings->count == unsorted.count;
}

struct finding *findings_open(struct findings *findings, enum finding_kind kind, struct moment now,
                              const char *format, ...) {
    struct finding *finding = find_or_insert(findings, kind);
    if (!finding->open) {
        finding->open = true;
        finding->since = now.wall;
        finding->opened_at = now.steady;
        finding->escalated = false;
        finding->sensor_mask = 0;
        finding->job[0] = '\0';
        findings->unsaved |= kind_is_failure(kind);
    }
    finding->action = kind_rules[kind].action;
    finding->good_since = UNKNOWN;
    TEXT_FORMAT_VARARGS(finding->message, sizeof finding->message, format);
    return finding;
}

void findings_close(struct findings *findings, enum finding_kind kind, enum close_reason why) {
    struct finding *finding = findings_find(findings, kind);
    if (!finding || !(finding->escalated ? why == CLOSE_CLEAR : kind_is_closed_by(kind, why)))
        return;
    finding->open = false;
    finding->close_reason = why;
    if (is_failure(finding))
        findings_require_retest(findings, KIND_BIT(kind));
}

void findings_close_all(struct findings *findings, enum close_reason why) {
    FOR_EACH_FINDING (finding, findings)
        findings_close(findings, finding->kind, why);
}

kind_set findings_failures(const struct findings *findings) {
    kind_set failures = 0;
    FOR_EACH_FINDING (finding, findings)
        if (is_failure(finding))
            failures |= KIND_BIT(finding->kind);
    return failures;
}

void findings_escalate(struct findings *findings, kind_set kinds) {
    FOR_EACH_FINDING (finding, findings)
        if (!finding->escalated && (kinds & KIND_BIT(finding->kind)))
            findings->unsaved = finding->escalated = true;
}

void findings_inherit(struct findings *heir, const struct findings *old) {
    findings_require_retest(heir, old->needs_retest);
    FOR_EACH_FINDING (finding, old) {
        struct finding *place = find_or_insert(heir, finding->kind);
        if (place->open && !finding->escalated)
            continue;
        *place = *finding;
        place->announced = false;
    }
}

void findings_hand_over(struct findings *old) {
    old->needs_retest = 0;
    FOR_EACH_FINDING (finding, old) {
        finding->open = false;
        finding->close_reason = CLOSE_REPARTITION;
    }
}

void findings_require_retest(struct findings *findings, kind_set kinds) {
    findings->needs_retest |= kinds;
}

void findings_end_retest(struct findings *findings, kind_set kinds) {
    findings->needs_retest &= ~kinds;
}

void findings_announce(struct findings *findings, bool watched,
                       void (*notify)(void *context, const struct finding *finding),
                       void *context) {
    struct finding *kept = findings->list;
    for (struct finding *each = findings->list; each < findings->list + findings->count; each++) {
        // If health.fail_on has turned a reported warning into a failure, report that the warning
        // ended, and then, below, that the failure began.
        if (each->announced && (!each->open || each->escalated != each->announced_as_escalated)) {
            struct finding closed = *each;
            closed.open = each->announced = false;
            closed.escalated = each->announced_as_escalated;
            if (each->open && each->escalated)
                closed.close_reason = CLOSE_FAIL_ON;
            notify(context, &closed);
        }
        if (each->open && !each->announced && watched) {
            each->announced = true;
            each->announced_as_escalated = each->escalated;
            notify(context, each);
        }
        if (each->open)
            *kept++ = *each;
    }
    findings->count = (int32_t)(kept - findings->list);
}

enum reason failure_reason(enum finding_kind kind) {
    return kind_is_failure(kind) ? kind_rules[kind].reason : REASON_HARDWARE_ERROR;
}

struct verdict finding_verdict(const struct finding *finding, kind_set ignored) {
    const enum finding_kind kind = finding->kind;
    const char *name = name_of(&finding_kind_names, (int)kind);
    struct verdict verdict;
    verdict_set(&verdict, kind_rules[kind].reason, finding->action, "%s", finding->message);
    if (*finding->job)
        TEXT_APPEND(verdict.message, " (%s %s)", finding->after_job ? "just after" : "during",
                    finding->job);
    if (finding->escalated) {
        verdict.reason = failure_reason(kind);
        TEXT_APPEND(verdict.message, "; health.fail_on lists %s", name);
    } else if (ignored & KIND_BIT(kind)) {
        verdict.reason = REASON_OK;
        verdict.action = ACTION_NONE;
        TEXT_APPEND(verdict.message, "; health.ignore lists %s", name);
    }
    return verdict;
}

bool findings_verdict(const struct findings *findings, kind_set ignored, struct verdict *verdict) {
    *verdict = (struct verdict){.reason = REASON_OK};
    FOR_EACH_FINDING (finding, findings) {
        const struct verdict its = finding_verdict(finding, ignored);
        const enum state state = reason_state(its.reason);
        if (state < reason_state(verdict->reason)) {
            *verdict = its;
        } else if (state == reason_state(verdict->reason) && its.reason != REASON_OK) {
            verdict->action = stronger_action(verdict->action, its.action);
            TEXT_APPEND(verdict->message, "; %s", its.message);
        }
    }
    return verdict->reason != REASON_OK;
}
