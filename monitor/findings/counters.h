// A card's error counters. The driver reports totals; these remember the last total, so that only
// an increase counts as new errors.
#pragma once

#include "monitor/findings/events.h"

// X(name, reading, finding, new errors that open it, its message). Healthy memory corrects an error
// now and then, so only many point to a failing cell. Stored keys are made from `name`.
#define ERROR_COUNTS(X)                                                                            \
    X(uncorrected, ecc_uncorrected, UNCORRECTED_ERRORS, 1, "%.0f new uncorrected memory error%s")  \
    X(corrected, ecc_corrected, CORRECTED_ERRORS, 1000, "%.0f new corrected memory error%s")       \
    X(deferred, ecc_deferred, CORRECTED_ERRORS, 1,                                                 \
      "%.0f new error%s poisoned memory that nothing has read yet")

// X(name, reading, errors allowed, in what time, the start of the message). Healthy links have
// errors too, so only their rate matters. A burst of as many again is allowed. The more one error
// costs, the fewer are allowed: a recovery stops all traffic on its link for a while.
#define ERROR_RATES(X)                                                                             \
    X(pcie, pcie_errors, 1000, HOUR, "its PCIe link had over %d errors an hour")                   \
    X(links, link_errors, 100, HOUR, "its links to other GPUs had over %d errors an hour")         \
    X(link_crc, link_crc_errors, 10000, HOUR,                                                      \
      "its links to other GPUs damaged over %d packets an hour")                                   \
    X(link_recoveries, link_recoveries, 2, DAY,                                                    \
      "its links to other GPUs went down and recovered over %d times a day")

// In these three structs, each double is NAN until its first reading.
struct error_count {
    double seen;  // the driver's last total
    double fresh; // the errors since the last `clear`
};

// A leaky bucket, which drains at the allowed rate.
struct error_rate {
    double seen;              // the driver's last total
    double excess;            // the bucket's level at `rose_at`
    int64_t rose_at, read_at; // µs since boot
};

// What has been read of one card in this boot.
struct counters {
#define X(name, ...) struct error_count name;
    ERROR_COUNTS(X)
#undef X
#define X(name, ...) struct error_rate name;
    ERROR_RATES(X)
#undef X
    double lost_packets; // the last total of link_errors_uncorrected
    double most_links_up;
    bool had_sensors;
    bool seen_by_first_release; // the `seen` totals were stored by that release
    struct event_marks marks;

    // For the findings that one reading is too few to open. These are not stored.
    int64_t started_at; // µs since boot when its driver last started; UNKNOWN for the next reading
    int64_t bad_since[FINDING_KIND_COUNT]; // µs since boot; 0 if the readings are not bad
    bool wants_second_reading;
};

void counters_init(struct counters *counters);

// The driver has started afresh on the card: ERROR_COUNTS begin again at 0, and its links train.
void counters_restart(struct counters *counters);

// For `clear`, before it closes `findings`: the errors and events so far no longer count.
void counters_clear(struct counters *counters, const struct findings *findings, int64_t uptime);

// Updates ERROR_COUNTS, and opens the finding of each that has enough new errors.
void counters_check(struct counters *counters, struct findings *findings,
                    const struct readings *readings, struct moment now);

// Stores a new total in `seen`, and returns its increase; NAN if the total is unreadable.
double counter_update(double *seen, double total);

// Returns the errors beyond those `allowed` in each `period`: 0 or less if none, NAN if `total` is
// unreadable.
double error_rate_update(struct error_rate *rate, double total, double allowed, int64_t period,
                         int64_t uptime);
