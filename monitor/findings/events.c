#include "monitor/findings/events.h"

void event_marks_init(struct event_marks *marks) {
    *marks = (struct event_marks){UNKNOWN, UNKNOWN};
}

void event_marks_inherit(struct event_marks *heir, const struct event_marks *old) {
    heir->announced_at = max64(heir->announced_at, old->announced_at);
    heir->cleared_at = max64(heir->cleared_at, max64(old->cleared_at, old->announced_at));
}

// Marks the driver events that `gpuvet clear` dismisses. On a failed GPU, which will be tested
// again anyway, that is all so far. On any other it is only those already reported, so that
// clearing the whole node cannot hide a new event.
void event_marks_clear(struct event_marks *marks, const struct findings *findings, int64_t uptime) {
    marks->cleared_at =
        findings_failures(findings) ? uptime : max64(marks->cleared_at, marks->announced_at);
}

void event_check(struct findings *findings, const struct event_marks *marks, int64_t upgraded_at,
                 const struct driver_event *event, struct moment now) {
    // Find the time up to which events have been dealt with. A request for a reset stays in the
    // kernel's log after the GPU has been reset, so such an event counts only the first time that
    // we see it.
    const int64_t handled_until =
        event->requests_reset || event->judged_once ? marks->announced_at : marks->cleared_at;
    const int64_t old_until =
        max64(handled_until, event->counted_by_first_release ? UNKNOWN : upgraded_at);
    if (event->severity < SEVERITY_WARNING || (old_until != UNKNOWN && event->last_at <= old_until))
        return;

    const enum finding_kind kind = event->requests_reset               ? FINDING_RESET_REQUIRED
                                   : event->severity == SEVERITY_FATAL ? FINDING_FATAL_EVENT
                                                                       : FINDING_WARNING_EVENT;
    const enum action action =
        event->action == ACTION_NONE ? kind_rules[kind].action : event->action;
    const struct finding *open = findings_find(findings, kind);
    if (!open || stronger_action(open->action, action) != open->action)
        findings_open(findings, kind, now, "the driver logged %s: %s", event->name, event->text)
            ->action = action;
}
