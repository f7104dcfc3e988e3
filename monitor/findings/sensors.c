#include "monitor/findings/sensors.h"

#include <math.h>

#include "monitor/findings/recovery.h"

// The result of checking one sensor.
struct sensor {
    double excess;                  // above 0 if it is bad, and NAN if it is unreadable
    char message[MESSAGE_SIZE / 2]; // if it is bad
};

PRINTF_LIKE(2, 3) static struct sensor sensor_result(double excess, const char *format, ...) {
    struct sensor sensor = {.excess = excess};
    if (excess > 0)
        TEXT_FORMAT_VARARGS(sensor.message, sizeof sensor.message, format);
    return sensor;
}

// A flag or a temperature may have been bad while it was not read. An error count needs no restart,
// since its next total covers the gap.
static void restart_good_minutes(struct finding *finding) {
    if (kind_is_closed_by(finding->kind, CLOSE_TEN_GOOD_MINUTES))
        finding->good_since = UNKNOWN;
}

void sensors_note_gap(struct findings *findings) {
    FOR_EACH_FINDING (finding, findings)
        restart_good_minutes(finding);
}

// Opens the finding if any sensor is bad, with the first such sensor's message. It can close only
// while every sensor that has been bad reads good: an unreadable one is not a recovery.
static void update_finding(struct findings *findings, enum finding_kind kind,
                           const struct sensor *sensors, int count, struct moment now) {
    int32_t good = 0, bad = 0;
    for (int i = count - 1; i >= 0; i--) {
        good |= (sensors[i].excess <= 0) << i;
        bad |= (sensors[i].excess > 0) << i;
        if (sensors[i].excess > 0)
            findings_open(findings, kind, now, "%s", sensors[i].message)->sensor_mask |= 1 << i;
    }
    struct finding *finding = findings_find(findings, kind);
    if (!finding || bad)
        return;
    if (good && !(finding->sensor_mask & ~good))
        recovery_note_good_readings(findings, finding, now);
    else
        restart_good_minutes(finding);
}

// A sensor's position is its bit in the stored `sensor_mask`, so add new ones at the end.
#define UPDATE_FINDING(kind, ...)                                                                  \
    do {                                                                                           \
        const struct sensor sensors[] = {__VA_ARGS__};                                             \
        update_finding(findings, kind, sensors, (int)ARRAY_SIZE(sensors), now);                    \
    } while (false)

static struct sensor check_temperature(const char *part, double celsius, double limit) {
    return sensor_result(isnan(celsius) || !(limit > 0) ? NAN : (double)(celsius >= limit),
                         "%s is at %.0f °C, and its limit is %.0f", part, celsius, limit);
}

static const char *throttling_cause(const struct readings *readings) {
    const bool by_heat = readings->throttled_by_heat > 0;
    if (by_heat == (readings->throttled_by_power_fault > 0))
        return by_heat ? "heat and a power fault" : "heat or a power fault";
    return by_heat ? "heat" : "a power fault";
}

static void check_links(struct findings *findings, struct counters *counters,
                        const struct readings *readings, struct moment now, int64_t uptime) {
#define CHECK_RATE(name, reading, per_hour, where)                                                 \
    const struct sensor name##_rate = sensor_result(                                               \
        error_rate_update(&counters->name, readings->reading, per_hour, uptime),                   \
        "its %s had over %d errors an hour, and %.0f in all", where, per_hour, readings->reading);
    ERROR_RATES(CHECK_RATE)
    const double lost = readings->link_errors_uncorrected;
    UPDATE_FINDING(FINDING_PCIE_ERRORS, pcie_rate);
    UPDATE_FINDING(FINDING_LINK_ERRORS, links_rate,
                   sensor_result(counter_update(&counters->lost_packets, lost),
                                 "its links to other GPUs have had %.0f uncorrected error%s", lost,
                                 lost == 1 ? "" : "s"));

    const double width = readings->pcie_width, max_width = readings->pcie_max_width;
    UPDATE_FINDING(FINDING_PCIE_NARROW,
                   sensor_result(width > 0 ? max_width - width : NAN,
                                 "its PCIe link uses %.0f of %.0f lanes", width, max_width));

    // Not every driver can tell a dead link from one that was never plugged in.
    counters->most_links_up = fmax(counters->most_links_up, readings->links_up);
    const double expected = fmax(counters->most_links_up, readings->links_expected);
    UPDATE_FINDING(FINDING_LINK_DOWN,
                   sensor_result(expected - readings->links_up,
                                 "%.0f of its %.0f links to other GPUs are up", readings->links_up,
                                 expected),
                   sensor_result(readings->fabric_failed, "it is not in its GPU fabric"));
}

static void check_reset_request(struct findings *findings, const struct telemetry *telemetry,
                                struct moment now) {
    // Some drivers ask for a reset only in the kernel's log. If the request is no longer there, the
    // log may just have been rotated, so that does not close the finding.
    const struct finding *open = findings_find(findings, FINDING_RESET_REQUIRED);
    const bool from_log = open && !open->sensor_mask;
    const double reset =
        from_log && telemetry->reset_is_inferred ? NAN : telemetry->readings.reset_required;
    const bool reboot = telemetry->readings.reboot_required > 0;
    UPDATE_FINDING(FINDING_RESET_REQUIRED,
                   sensor_result(reboot ? 1 : reset, "the driver says that it needs a %s",
                                 reboot ? "reboot" : "reset"));
    if (reboot)
        findings_find(findings, FINDING_RESET_REQUIRED)->action = ACTION_REBOOT;
}

void sensors_check(struct findings *findings, struct counters *counters,
                   const struct telemetry *telemetry, struct moment now, int64_t uptime) {
    const struct readings *readings = &telemetry->readings;
    check_links(findings, counters, readings, now, uptime);
    check_reset_request(findings, telemetry, now);
    UPDATE_FINDING(FINDING_REMAP_FAILED,
                   sensor_result(readings->remap_failed, "bad memory could not be remapped"));
    UPDATE_FINDING(
        FINDING_REMAP_PENDING,
        sensor_result(readings->remap_pending, "bad memory will be remapped at the next reset"));
    UPDATE_FINDING(FINDING_THROTTLED,
                   sensor_result(readings->throttled, "the hardware is slowing itself for %s",
                                 throttling_cause(readings)));
    UPDATE_FINDING(FINDING_HOT,
                   check_temperature("the GPU", readings->temperature_celsius,
                                     readings->temperature_limit_celsius),
                   check_temperature("its memory", readings->memory_temperature_celsius,
                                     readings->memory_temperature_limit_celsius));
}

void sensors_reboot(struct findings *findings, struct counters *counters) {
    const double most_links_up = counters->most_links_up;
    counters_init(counters);
    if (findings_find(findings, FINDING_LINK_DOWN))
        counters->most_links_up = most_links_up;
    // A reboot resets the GPU. Treat `reset_required` as opened by the reading and not by the log,
    // so that it closes if the new boot's log does not ask for a reset.
    struct finding *reset = findings_find(findings, FINDING_RESET_REQUIRED);
    if (reset)
        reset->sensor_mask = 1;
}
