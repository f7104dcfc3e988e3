// Opens findings for the events in a driver's log. Each inspection reads the whole log of this boot
// again, so timestamps tell new events from those that were already reported or cleared.
#pragma once

#include "common/telemetry.h"
#include "monitor/findings/findings.h"

// In µs since boot, like an event's time. UNKNOWN if never.
struct event_marks {
    int64_t cleared_at;   // events up to here open no finding
    int64_t announced_at; // events up to here have been passed to the observer
};

void event_marks_init(struct event_marks *marks);

// For a new card in the slot of `old`: the events logged so far are not the new card's.
void event_marks_inherit(struct event_marks *heir, const struct event_marks *old);

// For `clear`, before it closes `findings`.
void event_marks_clear(struct event_marks *marks, const struct findings *findings, int64_t uptime);

// Opens the event's finding if the event is new, and a warning or fatal. `upgraded_at` is when, in
// this boot, gpuvet was upgraded from its first release, or UNKNOWN. Earlier events which that
// release ignored stay ignored, so that an upgrade does not drain a fleet.
void event_check(struct findings *findings, const struct event_marks *marks, int64_t upgraded_at,
                 const struct driver_event *event, struct moment now);
