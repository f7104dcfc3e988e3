// The table of the kinds of finding: what each does to a GPU's verdict, and what closes it.
#pragma once

#include <stdint.h>

#include "monitor/verdict.h"

// X(id, released name): why a finding was closed.
#define CLOSE_REASONS(X)                                                                           \
    X(CLEAR, "clear")                                                                              \
    X(REBOOT, "reboot")                                                                            \
    X(OTHER_DRIVER, "other_driver")                                                                \
    X(DRIVER_RECOVERED, "drivers_word")                                                            \
    X(RETURN, "return")                                                                            \
    X(OTHER_CARD, "other_card")                                                                    \
    X(END_OF_STRIKES, "end_of_strikes")                                                            \
    X(GOOD_ROUND, "good_round")                                                                    \
    X(TEN_GOOD_MINUTES, "ten_good_minutes")                                                        \
    X(QUIET_DAY, "quiet_day")                                                                      \
    X(QUIET_WEEK, "quiet_week")                                                                    \
    /* With these two the finding reopens at once: on the new partitions, or as a failure. */      \
    X(REPARTITION, "repartition")                                                                  \
    X(FAIL_ON, "fail_on")

// X(id, released name, reason, rank, action, from a round, what closes it).
// The reason decides the GPU's state. Of two kinds with one reason, the lower rank is the worse.
// A failure that comes from a round is retested by running that round again.
#define FINDING_KINDS(X)                                                                           \
    X(WRONG_RESULT, "wrong_result", WRONG_RESULT, 1, REPLACE, true, CLEAR)                         \
    X(HUNG, "hung", HUNG, 1, RESET, true, CLEAR | REBOOT | OTHER_DRIVER)                           \
    X(CRASHED, "crashed", CRASHED, 1, RESET, true, CLEAR | REBOOT | OTHER_DRIVER)                  \
    X(DRIVER_ERROR, "driver_error", DRIVER_ERROR, 1, RESET, true, CLEAR | REBOOT | OTHER_DRIVER)   \
    X(MISSING, "missing", MISSING, 1, REBOOT, false, CLEAR | RETURN | OTHER_CARD)                  \
    X(FLAPPING, "flapping", MISSING, 2, REPLACE, false, CLEAR | OTHER_CARD)                        \
    X(REMAP_FAILED, "remap_failed", HARDWARE_ERROR, 1, REPLACE, false, DRIVER_RECOVERED)           \
    X(DAMAGED, "damaged", HARDWARE_ERROR, 2, REPLACE, false, DRIVER_RECOVERED)                     \
    X(RESET_REQUIRED, "reset_required", HARDWARE_ERROR, 3, RESET, false, DRIVER_RECOVERED)         \
    X(FATAL_EVENT, "fatal_event", HARDWARE_ERROR, 4, RESET, false, CLEAR | REBOOT)                 \
    X(UNCORRECTED_ERRORS, "uncorrected_errors", HARDWARE_ERROR, 5, RESET, false, CLEAR | REBOOT)   \
    X(REPORTED, "reported", REPORTED, 1, WATCH, false, CLEAR)                                      \
    X(INTERMITTENT, "intermittent", INTERMITTENT, 1, WATCH, false, CLEAR | END_OF_STRIKES)         \
    X(JOB_WRONG_RESULT, "job_wrong_result", JOB_WRONG_RESULT, 1, WATCH, false, CLEAR | QUIET_WEEK) \
    X(ADVISORY, "advisory", ADVISORY, 1, WATCH, false, CLEAR | END_OF_STRIKES)                     \
    X(SLOW, "slow", SLOW, 1, WATCH, false, CLEAR | GOOD_ROUND)                                     \
    X(PARTIAL_COVERAGE, "partial_coverage", PARTIAL_COVERAGE, 1, WATCH, false, CLEAR | GOOD_ROUND) \
    X(REMAP_PENDING, "remap_pending", HARDWARE_WARNING, 1, RESET, false, TEN_GOOD_MINUTES)         \
    X(WARNING_EVENT, "warning_event", HARDWARE_WARNING, 2, WATCH, false, CLEAR | REBOOT)           \
    X(CORRECTED_ERRORS, "corrected_errors", HARDWARE_WARNING, 3, WATCH, false, CLEAR | REBOOT)     \
    X(LINK_DOWN, "link_down", HARDWARE_WARNING, 4, WATCH, false, TEN_GOOD_MINUTES)                 \
    X(HOT, "hot", HARDWARE_WARNING, 5, WATCH, false, TEN_GOOD_MINUTES)                             \
    X(THROTTLED, "throttled", HARDWARE_WARNING, 6, WATCH, false, TEN_GOOD_MINUTES)                 \
    X(PCIE_NARROW, "pcie_narrow", HARDWARE_WARNING, 7, WATCH, false, TEN_GOOD_MINUTES)             \
    X(LINK_ERRORS, "link_errors", HARDWARE_WARNING, 8, WATCH, false, QUIET_DAY)                    \
    X(PCIE_ERRORS, "pcie_errors", HARDWARE_WARNING, 9, WATCH, false, QUIET_DAY)                    \
    X(NO_SENSORS, "no_sensors", HARDWARE_WARNING, 10, RESET, false, REBOOT | TEN_GOOD_MINUTES)     \
    X(MEMORY_LEAKED, "memory_leaked", HARDWARE_WARNING, 11, RESET, false, DRIVER_RECOVERED)

enum close_reason {
#define X(id, name) CLOSE_##id,
    CLOSE_REASONS(X)
#undef X
};

enum finding_kind {
#define X(id, ...) FINDING_##id,
    FINDING_KINDS(X)
#undef X
        FINDING_KIND_COUNT
};

typedef uint32_t kind_set;
_Static_assert(FINDING_KIND_COUNT <= 32, "a kind_set has a bit for each kind");
#define KIND_BIT(kind) ((kind_set)1 << (kind))

#define BIT_IF_FROM_ROUND(id, name, reason, rank, action, from_round, closed_by)                   \
    | (kind_set)(from_round) << FINDING_##id
#define ROUND_FAILURES (0 FINDING_KINDS(BIT_IF_FROM_ROUND))

struct kind_rule {
    enum reason reason;
    int rank;
    enum action action; // the default, which a finding's evidence may override
    uint32_t closed_by; // a bit for each close reason
};

extern const struct kind_rule kind_rules[FINDING_KIND_COUNT];
extern const struct names finding_kind_names, close_reason_names;

static inline bool kind_is_failure(enum finding_kind kind) {
    return reason_state(kind_rules[kind].reason) == STATE_FAILED;
}

static inline bool kind_is_closed_by(enum finding_kind kind, enum close_reason why) {
    return kind_rules[kind].closed_by & 1U << why;
}

bool kind_is_worse(enum finding_kind kind, enum finding_kind than);

// `kinds` must not be empty.
enum finding_kind worst_kind(kind_set kinds);
