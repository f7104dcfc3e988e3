// The findings that a driver's readings and events open and close.
#pragma once

#include "common/telemetry.h"
#include "monitor/findings/findings.h"

// Only a rise is news: a count that falls has started again, and one that is unreadable is as it
// was. Each value is NAN until there has been a reading.
struct error_count {
    double seen;
    double fresh; // the rises since the last `clear`
};

// A count that healthy links add to as well, so that only its rate tells.
struct error_rate {
    double seen;
    double excess; // over the healthy rate, when the count last rose
    int64_t rose_at, read_at;
};

// Events are timed in µs since boot, and so are these. Each is UNKNOWN if never.
struct event_marks {
    int64_t cleared_at;
    int64_t announced_at;
};

// What has been read of one card in this boot.
struct counters {
    struct error_count corrected, uncorrected, deferred;
    struct error_rate pcie, links;
    double lost_packets; // the last reading of link_errors_uncorrected
    double most_links_up;
    struct event_marks marks;
};

void counters_init(struct counters *counters);
void counters_reboot(struct counters *counters, struct findings *findings);
void event_marks_init(struct event_marks *marks);
void event_marks_inherit(struct event_marks *heir, const struct event_marks *old);

// For these two, `findings` are as `clear` found them.
void counters_clear(struct counters *counters, const struct findings *findings, int64_t uptime);
void event_marks_clear(struct event_marks *marks, const struct findings *findings, int64_t uptime);

// `upgraded_at` is when, in this boot, we took over from the first release, or UNKNOWN. What passed
// for harmless before an upgrade must not drain a fleet after it.
void event_check(struct findings *findings, const struct event_marks *marks, int64_t upgraded_at,
                 const struct driver_event *event, struct moment now);

// A card's readings, and its events as above.
void judge_telemetry(struct findings *findings, struct counters *counters,
                     const struct telemetry *telemetry, int64_t upgraded_at, struct moment now,
                     int64_t uptime);

// Calls `tell` for each of the events that has been logged again since the last call.
void events_announce(struct event_marks *marks, const struct driver_event *events, int32_t count,
                     void (*tell)(void *context, const struct driver_event *event), void *context);

// For a time without readings, which must not pass for good minutes.
void sensors_note_gap(struct findings *findings);
