// The findings that a driver's readings both open and close: heat, throttling, links, damage,
// leaked memory and reset requests. One opens while a sensor is bad, and closes once that same
// sensor is good again.
#pragma once

#include "monitor/findings/counters.h"

// `uptime` is in µs since boot.
void sensors_check(struct findings *findings, struct counters *counters,
                   const struct telemetry *telemetry, struct moment now, int64_t uptime);

// Call it when readings were missed, so that the gap does not count towards ten good minutes.
void sensors_note_gap(struct findings *findings);

// Of these `kinds`, the bad readings so far no longer count towards opening the finding.
void sensors_forget_bad_readings(struct counters *counters, kind_set kinds);

// Resets the counters, but for what a finding that survives the reboot needs.
void sensors_reboot(struct findings *findings, struct counters *counters);
