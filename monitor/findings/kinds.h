// Each kind of finding: what it does to a GPU, and what closes it.
#pragma once

#include <stdint.h>

#include "monitor/verdict.h"

// Gravest first.
enum finding_kind {
    FINDING_WRONG_RESULT,
    FINDING_HUNG,
    FINDING_CRASHED,
    FINDING_DRIVER_ERROR,
    FINDING_MISSING,
    FINDING_FLAPPING,
    FINDING_REMAP_FAILED,
    FINDING_RESET_REQUIRED,
    FINDING_FATAL_EVENT,
    FINDING_UNCORRECTED_ERRORS,
    FINDING_REPORTED,

    FINDING_INTERMITTENT,
    FINDING_ADVISORY,
    FINDING_SLOW,
    FINDING_PARTIAL_COVERAGE,
    FINDING_REMAP_PENDING,
    FINDING_WARNING_EVENT,
    FINDING_CORRECTED_ERRORS,
    FINDING_LINK_DOWN,
    FINDING_HOT,
    FINDING_THROTTLED,
    FINDING_PCIE_NARROW,
    FINDING_LINK_ERRORS,
    FINDING_PCIE_ERRORS,

    FINDING_KIND_COUNT,
};

typedef uint32_t kind_set;
#define KIND_BIT(kind) ((kind_set)1 << (kind))
// The failures that a round gives, and that the same round can therefore show to be mended.
#define ROUND_FAILURES (KIND_BIT(FINDING_DRIVER_ERROR + 1) - 1)

enum close_reason {
    CLOSE_CLEAR,
    CLOSE_REBOOT,
    CLOSE_OTHER_DRIVER,
    CLOSE_DRIVER_RECOVERED,
    CLOSE_RETURN,
    CLOSE_OTHER_CARD,
    CLOSE_END_OF_STRIKES,
    CLOSE_GOOD_ROUND,
    CLOSE_TEN_GOOD_MINUTES,
    CLOSE_QUIET_DAY,
    // No row has these two, since the finding goes on: on the new partitions, or as a failure.
    CLOSE_REPARTITION,
    CLOSE_FAIL_ON,
};

struct kind_rule {
    enum reason reason; // and with it the state
    enum action action; // unless the evidence asks for another
    uint32_t closers;   // a bit for each
};

extern const struct kind_rule kind_rules[FINDING_KIND_COUNT];
extern const struct names finding_kind_names, close_reason_names;

static inline bool kind_is_failure(enum finding_kind kind) {
    return reason_state(kind_rules[kind].reason) == STATE_FAILED;
}

static inline bool kind_is_closed_by(enum finding_kind kind, enum close_reason why) {
    return kind_rules[kind].closers & 1U << why;
}

// `kinds` is not empty.
static inline enum finding_kind worst_kind(kind_set kinds) {
    return (enum finding_kind)__builtin_ctz(kinds);
}
