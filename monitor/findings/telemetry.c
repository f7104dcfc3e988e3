#include "monitor/findings/telemetry.h"

#include <math.h>
#include <string.h>

// Healthy memory corrects an error now and then. This many means a cell that is failing.
enum { MANY_CORRECTED_ERRORS = 1000 };
// A link is allowed this many errors an hour, and as many again in a burst.
enum { PCIE_ERRORS_AN_HOUR = 1000, LINK_ERRORS_AN_HOUR = 100 };

// What one reading says of a kind. Each is the answer to "is it wrong?".
enum answer { ANSWER_UNREADABLE, ANSWER_GOOD, ANSWER_BAD };

struct testimony {
    enum answer answer;
    char message[MESSAGE_SIZE / 2];
};

void event_marks_init(struct event_marks *marks) {
    *marks = (struct event_marks){UNKNOWN, UNKNOWN};
}

// An event that no inspection has seen yet is settled only where a failure was being dealt with,
// which leaves a round to pass. Elsewhere, a `clear` meant for a neighbour would swallow it.
void event_marks_clear(struct event_marks *marks, const struct findings *findings, int64_t uptime) {
    marks->cleared_at =
        findings_failures(findings) ? uptime : max64(marks->cleared_at, marks->announced_at);
}

void event_marks_inherit(struct event_marks *heir, const struct event_marks *old) {
    heir->announced_at = max64(heir->announced_at, old->announced_at);
    heir->cleared_at = max64(heir->cleared_at, max64(old->cleared_at, old->announced_at));
}

void counters_init(struct counters *counters) {
    const struct error_count count = {NAN, NAN};
    const struct error_rate rate = {NAN, NAN, UNKNOWN, UNKNOWN};
    *counters = (struct counters){
        count, count, count, rate, rate, .lost_packets = NAN, .most_links_up = NAN};
    event_marks_init(&counters->marks);
}

void counters_clear(struct counters *counters, const struct findings *findings, int64_t uptime) {
    counters->corrected.fresh = counters->uncorrected.fresh = counters->deferred.fresh = 0;
    event_marks_clear(&counters->marks, findings, uptime);
}

void counters_reboot(struct counters *counters, struct findings *findings) {
    const double most_links_up = counters->most_links_up;
    counters_init(counters);
    if (findings_find(findings, FINDING_LINK_DOWN))
        counters->most_links_up = most_links_up;
    // The log starts anew, so from here on its silence does speak.
    struct finding *reset = findings_find(findings, FINDING_RESET_REQUIRED);
    if (reset)
        reset->witnesses = 1;
}

// `reading` is known.
static double take_rise(double *seen, double reading) {
    const double rise = fmax(reading - fmax(*seen, 0), 0);
    *seen = reading;
    return rise;
}

static double take_count(struct error_count *count, double reading) {
    if (isnan(reading))
        return 0;
    count->fresh = fmax(count->fresh, 0) + take_rise(&count->seen, reading);
    return count->fresh;
}

static const char *plural(double count) {
    return count == 1 ? "" : "s";
}

static void judge_memory(struct findings *findings, struct counters *counters,
                         const struct readings *readings, struct moment now) {
    const double uncorrected = take_count(&counters->uncorrected, readings->ecc_uncorrected);
    const double deferred = take_count(&counters->deferred, readings->ecc_deferred);
    const double corrected = take_count(&counters->corrected, readings->ecc_corrected);
    if (uncorrected > 0)
        findings_open(findings, FINDING_UNCORRECTED_ERRORS, now,
                      "%.0f new uncorrected memory error%s", uncorrected, plural(uncorrected));
    if (deferred > 0)
        findings_open(findings, FINDING_CORRECTED_ERRORS, now,
                      "%.0f new error%s poisoned memory that nothing has read yet", deferred,
                      plural(deferred));
    else if (corrected >= MANY_CORRECTED_ERRORS)
        findings_open(findings, FINDING_CORRECTED_ERRORS, now, "%.0f new corrected memory errors",
                      corrected);
}

// `badness` is NAN if a reading is missing, and above 0 if it is bad.
PRINTF_LIKE(2, 3) static struct testimony testify(double badness, const char *format, ...) {
    struct testimony testimony = {.answer = isnan(badness) ? ANSWER_UNREADABLE : ANSWER_GOOD};
    if (!(badness > 0))
        return testimony;
    testimony.answer = ANSWER_BAD;
    va_list values;
    va_start(values, format);
    text_vformat(testimony.message, sizeof testimony.message, format, values);
    va_end(values);
    return testimony;
}

static void take_good_news(struct findings *findings, struct finding *finding, struct moment now) {
    if (finding->good_since == UNKNOWN)
        finding->good_since = now.steady;
    const int64_t good_for = now.steady - finding->good_since;
    findings_close(findings, finding->kind, CLOSE_DRIVER_RECOVERED);
    if (good_for >= 10 * MINUTE)
        findings_close(findings, finding->kind, CLOSE_TEN_GOOD_MINUTES);
    if (good_for >= DAY)
        findings_close(findings, finding->kind, CLOSE_QUIET_DAY);
}

// A count that is read again tells of the time between. A flag or a temperature does not.
static void take_silence(struct finding *finding) {
    if (kind_is_closed_by(finding->kind, CLOSE_TEN_GOOD_MINUTES))
        finding->good_since = UNKNOWN;
}

void sensors_note_gap(struct findings *findings) {
    FOR_EACH_FINDING (finding, findings)
        take_silence(finding);
}

// Only the readings that were bad can say that the trouble is over.
static void hear(struct findings *findings, enum finding_kind kind,
                 const struct testimony *testimonies, int count, struct moment now) {
    int32_t good = 0, bad = 0;
    for (int i = count - 1; i >= 0; i--) {
        good |= (testimonies[i].answer == ANSWER_GOOD) << i;
        bad |= (testimonies[i].answer == ANSWER_BAD) << i;
        if (testimonies[i].answer == ANSWER_BAD)
            findings_open(findings, kind, now, "%s", testimonies[i].message)->witnesses |= 1 << i;
    }
    struct finding *finding = findings_find(findings, kind);
    if (!finding || bad)
        return;
    if (good && !(finding->witnesses & ~good))
        take_good_news(findings, finding, now);
    else
        take_silence(finding);
}

#define HEAR(kind, ...)                                                                            \
    do {                                                                                           \
        const struct testimony testimonies[] = {__VA_ARGS__};                                      \
        hear(findings, kind, testimonies, (int)ARRAY_SIZE(testimonies), now);                      \
    } while (false)

static struct testimony heat(const char *part, double celsius, double limit) {
    return testify(isnan(celsius) || !(limit > 0) ? NAN : (double)(celsius >= limit),
                   "%s is at %.0f °C, and its limit is %.0f", part, celsius, limit);
}

static const char *cause_of_throttling(const struct readings *readings) {
    const bool by_heat = readings->throttled_by_heat > 0;
    if (by_heat == (readings->throttled_by_power_fault > 0))
        return by_heat ? "heat and a power fault" : "heat or a power fault";
    return by_heat ? "heat" : "a power fault";
}

// A rise is spread over the time since the last reading, which for the first is since boot.
static struct testimony pace_of_errors(struct error_rate *rate, double reading, double allowed,
                                       const char *link, int64_t uptime) {
    if (isnan(reading))
        return (struct testimony){.answer = ANSWER_UNREADABLE};
    const int64_t rose_at = max64(rate->rose_at, 0), read_at = max64(rate->read_at, rose_at);
    rate->read_at = uptime;
    const double rise = take_rise(&rate->seen, reading);
    if (rise == 0)
        return (struct testimony){.answer = ANSWER_GOOD};

    const double leak = allowed / (double)HOUR;
    const double left = fmax(rate->excess - leak * (double)(read_at - rose_at), 0);
    const double excess = fmax(left + rise - leak * (double)(uptime - read_at), 0);
    rate->excess = fmin(excess, allowed);
    rate->rose_at = uptime;
    return testify(excess - allowed, "its %s had over %.0f errors an hour, and %.0f in all", link,
                   allowed, reading);
}

static void judge_links(struct findings *findings, struct counters *counters,
                        const struct readings *readings, struct moment now, int64_t uptime) {
    HEAR(FINDING_PCIE_NARROW,
         testify(readings->pcie_width > 0 ? readings->pcie_max_width - readings->pcie_width : NAN,
                 "its PCIe link uses %.0f of %.0f lanes", readings->pcie_width,
                 readings->pcie_max_width));
    HEAR(FINDING_PCIE_ERRORS, pace_of_errors(&counters->pcie, readings->pcie_errors,
                                             PCIE_ERRORS_AN_HOUR, "PCIe link", uptime));
    const double lost = readings->link_errors_uncorrected;
    HEAR(FINDING_LINK_ERRORS,
         pace_of_errors(&counters->links, readings->link_errors, LINK_ERRORS_AN_HOUR,
                        "links to other GPUs", uptime),
         testify(isnan(lost) ? NAN : take_rise(&counters->lost_packets, lost),
                 "its links to other GPUs have had %.0f uncorrected error%s", lost, plural(lost)));

    // Not every driver can tell a dead link from one that was never plugged in.
    counters->most_links_up = fmax(counters->most_links_up, readings->links_up);
    const double expected = fmax(counters->most_links_up, readings->links_expected);
    HEAR(FINDING_LINK_DOWN,
         testify(expected - readings->links_up, "%.0f of its %.0f links to other GPUs are up",
                 readings->links_up, expected),
         testify(readings->fabric_failed, "it is not in its NVLink fabric"));
}

static void judge_readings(struct findings *findings, struct counters *counters,
                           const struct readings *readings, struct moment now, int64_t uptime) {
    judge_memory(findings, counters, readings, now);
    judge_links(findings, counters, readings, now, uptime);
    HEAR(FINDING_REMAP_FAILED, testify(readings->remap_failed, "bad memory could not be remapped"));
    HEAR(FINDING_REMAP_PENDING,
         testify(readings->remap_pending, "bad memory will be remapped at the next reset"));
    HEAR(FINDING_THROTTLED, testify(readings->throttled, "the hardware is slowing itself for %s",
                                    cause_of_throttling(readings)));
    HEAR(FINDING_HOT,
         heat("the GPU", readings->temperature_celsius, readings->temperature_limit_celsius),
         heat("its memory", readings->memory_temperature_celsius,
              readings->memory_temperature_limit_celsius));

    const bool reboot = readings->reboot_required > 0;
    HEAR(FINDING_RESET_REQUIRED,
         testify(fmax(readings->reset_required, reboot ? 1 : NAN),
                 "the driver says that it needs a %s", reboot ? "reboot" : "reset"));
    if (reboot)
        findings_find(findings, FINDING_RESET_REQUIRED)->action = ACTION_REBOOT;
}

static bool was_always_understood(const struct driver_event *event) {
    static const char *const fatal[] = {
        "xid 48",  "xid 62",  "xid 64",  "xid 74",  "xid 79",       "xid 95",
        "xid 119", "xid 120", "xid 140", "xid 143", "reset failed", "lost from bus",
    };
    static const char *const warning[] = {"xid 63",  "xid 92",          "xid 94",
                                          "xid 109", "poison consumed", "bad page threshold"};
    return name_find(&(struct names){fatal, ARRAY_SIZE(fatal)}, event->name) >= 0 ||
           (event->severity == SEVERITY_WARNING &&
            name_find(&(struct names){warning, ARRAY_SIZE(warning)}, event->name) >= 0);
}

// NVIDIA's driver asks for a reset in this one, and later takes that back in a reading.
static enum finding_kind kind_of(const struct driver_event *event) {
    if (event->severity != SEVERITY_FATAL)
        return FINDING_WARNING_EVENT;
    return strcmp(event->name, "xid 154") == 0 ? FINDING_RESET_REQUIRED : FINDING_FATAL_EVENT;
}

void event_check(struct findings *findings, const struct event_marks *marks, int64_t upgraded_at,
                 const struct driver_event *event, struct moment now) {
    static const enum action actions[] = {[REMEDY_CHECK_SOFTWARE] = ACTION_CHECK_SOFTWARE,
                                          [REMEDY_RESET] = ACTION_RESET,
                                          [REMEDY_REBOOT] = ACTION_REBOOT,
                                          [REMEDY_REPLACE] = ACTION_REPLACE};
    const enum finding_kind kind = kind_of(event);
    const int64_t settled_at =
        kind == FINDING_RESET_REQUIRED ? marks->announced_at : marks->cleared_at;
    const int64_t old_until =
        max64(settled_at, was_always_understood(event) ? UNKNOWN : upgraded_at);
    if (event->severity < SEVERITY_WARNING || (old_until != UNKNOWN && event->last_at <= old_until))
        return;

    const enum action action =
        event->remedy == REMEDY_NONE ? kind_rules[kind].action : actions[event->remedy];
    const struct finding *open = findings_find(findings, kind);
    if (!open || stronger_action(open->action, action) != open->action)
        findings_open(findings, kind, now, "the driver logged %s: %s", event->name, event->text)
            ->action = action;
}

void judge_telemetry(struct findings *findings, struct counters *counters,
                     const struct telemetry *telemetry, int64_t upgraded_at, struct moment now,
                     int64_t uptime) {
    for (int32_t i = 0; i < telemetry->event_count; i++)
        if (kind_of(&telemetry->events[i]) != FINDING_RESET_REQUIRED ||
            telemetry->readings.reset_required != 0)
            event_check(findings, &counters->marks, upgraded_at, &telemetry->events[i], now);

    // A request that only the log made is not taken back by that log's being rotated.
    struct readings readings = telemetry->readings;
    const struct finding *reset = findings_find(findings, FINDING_RESET_REQUIRED);
    if (telemetry->reset_is_inferred && reset && !reset->witnesses)
        readings.reset_required = NAN;
    judge_readings(findings, counters, &readings, now, uptime);
}

void events_announce(struct event_marks *marks, const struct driver_event *events, int32_t count,
                     void (*tell)(void *context, const struct driver_event *event), void *context) {
    const int64_t announced_at = marks->announced_at;
    for (const struct driver_event *event = events; event < events + count; event++) {
        if (event->last_at > announced_at)
            tell(context, event);
        marks->announced_at = max64(marks->announced_at, event->last_at);
    }
}
