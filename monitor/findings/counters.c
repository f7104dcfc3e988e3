#include "monitor/findings/counters.h"

#include <math.h>

void counters_init(struct counters *counters) {
#define UNREAD_COUNT(name, ...) .name = {NAN, NAN},
#define UNREAD_RATE(name, ...) .name = {NAN, NAN, UNKNOWN, UNKNOWN},
    *counters = (struct counters){.lost_packets = NAN,
                                  .most_links_up = NAN,
                                  ERROR_COUNTS(UNREAD_COUNT) ERROR_RATES(UNREAD_RATE)};
    event_marks_init(&counters->marks);
}

void counters_restart(struct counters *counters) {
#define UNSEE(name, ...) counters->name.seen = NAN;
    ERROR_COUNTS(UNSEE)
    counters->started_at = UNKNOWN;
}

void counters_clear(struct counters *counters, const struct findings *findings, int64_t uptime) {
#define FORGET(name, ...) counters->name.fresh = 0;
    ERROR_COUNTS(FORGET)
    event_marks_clear(&counters->marks, findings, uptime);
}

// Returns how much `total` has risen since `*seen`, and updates `*seen`. A total that fell was
// reset, as by reloading the driver, so all of it is new.
double counter_update(double *seen, double total) {
    if (isnan(total))
        return NAN;
    const double increase = total >= *seen ? total - *seen : total;
    *seen = total;
    return increase;
}

// Adds the rise in `total` to the errors counted since the last `gpuvet clear`, and returns that
// count. Returns 0 if `total` is unreadable.
static double error_count_update(struct error_count *count, double total) {
    if (isnan(total))
        return 0;
    count->fresh = fmax(count->fresh, 0) + counter_update(&count->seen, total);
    return count->fresh;
}

// The first release added some links' errors to these totals, so our first ones can be lower
// without a reset.
static void lower_first_release_totals(struct counters *counters, const struct readings *readings) {
    if (!counters->seen_by_first_release || isnan(readings->ecc_uncorrected))
        return;
    counters->seen_by_first_release = false;
#define LOWER(name, reading, ...)                                                                  \
    if (readings->reading < counters->name.seen)                                                   \
        counters->name.seen = readings->reading;
    ERROR_COUNTS(LOWER)
}

void counters_check(struct counters *counters, struct findings *findings,
                    const struct readings *readings, struct moment now) {
    lower_first_release_totals(counters, readings);
    // The driver resets these counts together. So if one fell, the others are new too, even if they
    // are back at their old totals.
#define HAS_FALLEN(name, reading, ...) || readings->reading < counters->name.seen
    if (false ERROR_COUNTS(HAS_FALLEN))
        counters_restart(counters);
#define CHECK(name, reading, kind, threshold, message)                                             \
    if (error_count_update(&counters->name, readings->reading) >= (threshold))                     \
        findings_open(findings, FINDING_##kind, now, message, counters->name.fresh,                \
                      counters->name.fresh == 1 ? "" : "s");
    ERROR_COUNTS(CHECK)
}

// A leaky bucket that allows `allowed` errors per `period`. Returns more than 0 if new errors
// overflow it. They count as spread over the time since the previous reading, or since boot for the
// first.
double error_rate_update(struct error_rate *rate, double total, double allowed, int64_t period,
                         int64_t uptime) {
    if (isnan(total))
        return NAN;
    const int64_t rose_at = max64(rate->rose_at, 0), read_at = max64(rate->read_at, rose_at);
    rate->read_at = uptime;
    // These totals have several sources, of which one may have been reset alone, so what is left
    // after a fall may be old. A link that is still bad shows at the next reading.
    const bool fell = total < rate->seen;
    const double increase = counter_update(&rate->seen, total);
    if (fell || increase == 0)
        return 0;

    const double leak = allowed / (double)period;
    const double left = fmax(rate->excess - leak * (double)(read_at - rose_at), 0);
    const double excess = fmax(left + increase - leak * (double)(uptime - read_at), 0);
    rate->excess = fmin(excess, allowed);
    rate->rose_at = uptime;
    return excess - allowed;
}
