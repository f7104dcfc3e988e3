#include "common/telemetry.h"

#include <math.h>

DEFINE_NAMES(severity_names, "application", "unknown", "warning", "fatal");
DEFINE_NAMES(verdict_action_names, "none", "watch", "check_software", "reset", "reboot", "replace");

#define READING_FIELD(name, help) FIELD(struct readings, name, FIELD_REAL),
DEFINE_RECORD(readings_record, struct readings, TELEMETRY_READINGS(READING_FIELD));

// clang-format off
#define RELEASED_EVENT_FIELDS \
    FIELD(struct driver_event, name, FIELD_TEXT), \
    FIELD(struct driver_event, severity, FIELD_ENUM, .names = &severity_names), \
    FIELD(struct driver_event, count, FIELD_COUNT), \
    FIELD(struct driver_event, text, FIELD_TEXT), \
    FIELD_NAMED("remedy", struct driver_event, action, FIELD_ENUM, .names = &verdict_action_names)

DEFINE_RECORD(driver_event_record, struct driver_event, RELEASED_EVENT_FIELDS);

DEFINE_RECORD(inspected_event_record, struct driver_event,
    RELEASED_EVENT_FIELDS,
    FIELD(struct driver_event, last_at, FIELD_COUNT),
    FIELD(struct driver_event, requests_reset, FIELD_BOOL),
    FIELD(struct driver_event, reset_by_peer, FIELD_BOOL),
    FIELD(struct driver_event, judged_once, FIELD_BOOL),
    FIELD(struct driver_event, new_in_third_release, FIELD_BOOL),
    FIELD(struct driver_event, counted_by_first_release, FIELD_BOOL));

DEFINE_RECORD(telemetry_record, struct telemetry,
    FIELD(struct telemetry, readings, FIELD_RECORD, .record = &readings_record),
    FIELD(struct telemetry, reset_is_inferred, FIELD_BOOL),
    LIST_FIELD(struct telemetry, events, event_count, inspected_event_record));
// clang-format on

bool readings_have_sensor(const struct readings *readings) {
    return !isnan(readings->temperature_celsius) || !isnan(readings->memory_temperature_celsius) ||
           !isnan(readings->power_watts) || !isnan(readings->clock_hertz);
}
