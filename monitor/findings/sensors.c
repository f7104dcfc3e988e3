#include "monitor/findings/sensors.h"

#include <math.h>

#include "monitor/findings/recovery.h"

// For this long after their driver starts, links between GPUs may still be training and joining
// their fabric.
#define TRAINING_TIME (5 * MINUTE)
#define SETTLING_TIME MINUTE
#define LEAK_TIME (10 * MINUTE)

// Far more memory than a driver keeps for itself.
static const double LEAK_BYTES = 1 << 30;
// Links are designed for a bit error ratio of 1e-12.
static const double MAX_BIT_ERROR_RATIO = 1.05e-12;

// The result of checking one sensor.
struct sensor {
    double excess;                  // above 0 if the reading is bad, and NAN if it is unreadable
    char message[MESSAGE_SIZE / 2]; // set only if the reading is bad
};

PRINTF_LIKE(2, 3) static struct sensor sensor_result(double excess, const char *format, ...) {
    struct sensor sensor = {.excess = excess};
    if (excess > 0)
        TEXT_FORMAT_VARARGS(sensor.message, sizeof sensor.message, format);
    return sensor;
}

// Restarts the ten minutes of good readings that end a problem such as overheating, since it may
// have recurred while unread. Problems based on error counts are left alone: the next count covers
// the gap.
static void restart_good_minutes(struct finding *finding) {
    if (kind_is_closed_by(finding->kind, CLOSE_TEN_GOOD_MINUTES))
        finding->good_since = UNKNOWN;
}

void sensors_note_gap(struct findings *findings) {
    FOR_EACH_FINDING (finding, findings)
        restart_good_minutes(finding);
}

// Opens a finding (a recorded problem) if any sensor is bad, with the first bad sensor's message.
// The finding can end only while every sensor that was bad reads good; unreadable does not count as
// good.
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

// Calls update_finding with the listed sensors. Add new sensors at the end of a list, because each
// position is a bit in the stored `sensor_mask`.
#define UPDATE_FINDING(kind, ...)                                                                  \
    do {                                                                                           \
        const struct sensor sensors[] = {__VA_ARGS__};                                             \
        update_finding(findings, kind, sensors, (int)ARRAY_SIZE(sensors), now);                    \
    } while (false)

// Returns false while a new bad reading is still too brief to report: it must last for `duration`,
// and for at least two readings. Returns true in every other case.
static bool is_confirmed(const struct findings *findings, struct counters *counters,
                         enum finding_kind kind, const struct sensor *sensors, int count,
                         int64_t duration, int64_t uptime) {
    double worst = NAN;
    for (int i = 0; i < count; i++)
        worst = fmax(worst, sensors[i].excess);
    int64_t *since = &counters->bad_since[kind];
    if (worst <= 0)
        *since = 0;
    if (!(worst > 0))
        return true;
    const bool has_lasted = *since && uptime - *since >= duration;
    *since = *since ?: max64(uptime, 1);
    if (has_lasted || findings_find(findings, kind))
        return true;
    // Ask for an early second reading if the wait is short. For a long wait the regular readings
    // suffice.
    counters->wants_second_reading |= duration <= SETTLING_TIME;
    return false;
}

// Like UPDATE_FINDING, but a bad reading is reported only once it has lasted for `duration`.
#define UPDATE_IF_LASTING(kind, duration, ...)                                                     \
    do {                                                                                           \
        const struct sensor sensors[] = {__VA_ARGS__};                                             \
        const int count = (int)ARRAY_SIZE(sensors);                                                \
        if (is_confirmed(findings, counters, kind, sensors, count, duration, uptime))              \
            update_finding(findings, kind, sensors, count, now);                                   \
    } while (false)

void sensors_forget_bad_readings(struct counters *counters, kind_set kinds) {
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (kinds & KIND_BIT(kind))
            counters->bad_since[kind] = 0;
}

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

static bool links_may_be_training(const struct counters *counters, int64_t uptime) {
    return uptime - counters->started_at < TRAINING_TIME;
}

static void check_link_errors(struct findings *findings, struct counters *counters,
                              const struct readings *readings, struct moment now, int64_t uptime) {
#define CHECK_RATE(name, reading, allowed, period, message)                                        \
    const struct sensor name##_rate = sensor_result(                                               \
        error_rate_update(&counters->name, readings->reading, allowed, period, uptime),            \
        message ", and %.0f in all", allowed, readings->reading);
    ERROR_RATES(CHECK_RATE)
    const double lost = readings->link_errors_uncorrected;
    // The bit error ratio is an average since the link came up, so at first one error makes it
    // high.
    const double ratio =
        links_may_be_training(counters, uptime) ? NAN : readings->link_bit_error_ratio;
    UPDATE_FINDING(FINDING_PCIE_ERRORS, pcie_rate);
    UPDATE_FINDING(FINDING_LINK_ERRORS, links_rate,
                   sensor_result(counter_update(&counters->lost_packets, lost),
                                 "its links to other GPUs have had %.0f uncorrected error%s", lost,
                                 lost == 1 ? "" : "s"),
                   link_crc_rate, link_recoveries_rate,
                   sensor_result(ratio - MAX_BIT_ERROR_RATIO,
                                 "a link to another GPU reached a bit error ratio of %.2g", ratio));
}

static void check_links(struct findings *findings, struct counters *counters,
                        const struct readings *readings, struct moment now, int64_t uptime) {
    const double width = readings->pcie_width, max_width = readings->pcie_max_width;
    UPDATE_IF_LASTING(FINDING_PCIE_NARROW, 0,
                      sensor_result(width > 0 ? max_width - width : NAN,
                                    "its PCIe link uses %.0f of %.0f lanes", width, max_width));

    // Some drivers cannot tell a dead link from an unconnected one, so expect as many links as were
    // ever up.
    counters->most_links_up = fmax(counters->most_links_up, readings->links_up);
    const double expected = fmax(counters->most_links_up, readings->links_expected);
    UPDATE_IF_LASTING(
        FINDING_LINK_DOWN, links_may_be_training(counters, uptime) ? SETTLING_TIME : 0,
        sensor_result(expected - readings->links_up, "%.0f of its %.0f links to other GPUs are up",
                      readings->links_up, expected),
        sensor_result(readings->fabric_failed, "it is not in its GPU fabric, or not fully"),
        sensor_result(readings->fabric_recovering,
                      "its GPU fabric is still recovering from an error"));
}

// Returns 1 if the GPU's sensors give errors, or have all vanished without explanation. Returns 0
// if they work, and NAN if that is unknown.
static double sensor_loss(struct counters *counters, const struct readings *readings) {
    const bool has_sensor = readings_have_sensor(readings);
    counters->had_sensors |= has_sensor;
    if (readings->sensors_failed > 0)
        return 1;
    if (has_sensor)
        return 0;
    // A GPU that still says whether it is throttled would still show heat and power faults.
    const bool all_gone = isnan(readings->sensors_failed) && isnan(readings->throttled);
    return counters->had_sensors && all_gone ? 1 : NAN;
}

static void check_damage(struct findings *findings, const struct readings *readings,
                         struct moment now) {
    UPDATE_FINDING(FINDING_REMAP_FAILED,
                   sensor_result(readings->remap_failed, "bad memory could not be remapped"));
    UPDATE_FINDING(FINDING_DAMAGED,
                   sensor_result(readings->memory_unrepairable, "its memory cannot be repaired"),
                   sensor_result(readings->sram_errors_exceeded,
                                 "its SRAM has had more errors than its vendor allows"),
                   sensor_result(readings->spare_memory_exhausted,
                                 "it has retired as much bad memory as is allowed"),
                   sensor_result(readings->inforom_corrupt,
                                 "its InfoROM, which records bad memory, is corrupt"));
    UPDATE_FINDING(
        FINDING_REMAP_PENDING,
        sensor_result(readings->remap_pending, "bad memory will be remapped at the next reset"),
        sensor_result(
            readings->repair_pending,
            "a bad unit or memory channel will be swapped for a spare at the next reset"));
}

static void check_reset_request(struct findings *findings, const struct telemetry *telemetry,
                                struct moment now) {
    // Some drivers ask for a reset only in the kernel's log. A request that has vanished from the
    // log may just have been rotated out, so treat that as unknown and not as "no reset is needed".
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
    counters->wants_second_reading = false;
    if (counters->started_at == UNKNOWN)
        counters->started_at = uptime;
    check_link_errors(findings, counters, readings, now, uptime);
    check_links(findings, counters, readings, now, uptime);
    check_reset_request(findings, telemetry, now);
    check_damage(findings, readings, now);
    UPDATE_IF_LASTING(
        FINDING_NO_SENSORS, 0,
        sensor_result(sensor_loss(counters, readings),
                      "its sensors are not answering, so heat and power faults would go unseen"));
    UPDATE_IF_LASTING(FINDING_MEMORY_LEAKED, LEAK_TIME,
                      sensor_result(readings->memory_unowned_bytes - LEAK_BYTES,
                                    "%.1f GiB of its memory are in use by no process",
                                    readings->memory_unowned_bytes / (1 << 30)));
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
    // A reboot resets the GPU. Mark an earlier request for a reset as coming from a reading and not
    // from the kernel's log, so that it ends at the next reading that shows no request.
    struct finding *reset = findings_find(findings, FINDING_RESET_REQUIRED);
    if (reset)
        reset->sensor_mask = 1;
}
