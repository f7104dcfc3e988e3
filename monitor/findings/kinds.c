#include "monitor/findings/kinds.h"

DEFINE_NAMES(finding_kind_names, "wrong_result", "hung", "crashed", "driver_error", "missing",
             "flapping", "remap_failed", "reset_required", "fatal_event", "uncorrected_errors",
             "reported", "intermittent", "advisory", "slow", "partial_coverage", "remap_pending",
             "warning_event", "corrected_errors", "link_down", "hot", "throttled", "pcie_narrow",
             "link_errors", "pcie_errors");
DEFINE_NAMES(close_reason_names, "clear", "reboot", "other_driver", "drivers_word", "return",
             "other_card", "end_of_strikes", "good_round", "ten_good_minutes", "quiet_day",
             "repartition", "fail_on");

#define BY(why) (1U << CLOSE_##why)
#define RULE(kind, reason, action, by) [FINDING_##kind] = {REASON_##reason, ACTION_##action, by}

// clang-format off
const struct kind_rule kind_rules[] = {
    RULE(WRONG_RESULT,       WRONG_RESULT,     REPLACE, BY(CLEAR)),
    RULE(HUNG,               HUNG,             RESET,   BY(CLEAR) | BY(REBOOT) | BY(OTHER_DRIVER)),
    RULE(CRASHED,            CRASHED,          RESET,   BY(CLEAR) | BY(REBOOT) | BY(OTHER_DRIVER)),
    RULE(DRIVER_ERROR,       DRIVER_ERROR,     RESET,   BY(CLEAR) | BY(REBOOT) | BY(OTHER_DRIVER)),
    RULE(MISSING,            MISSING,          REBOOT,  BY(CLEAR) | BY(RETURN) | BY(OTHER_CARD)),
    RULE(FLAPPING,           MISSING,          REPLACE, BY(CLEAR) | BY(OTHER_CARD)),
    RULE(REMAP_FAILED,       HARDWARE_ERROR,   REPLACE, BY(DRIVER_RECOVERED)),
    RULE(RESET_REQUIRED,     HARDWARE_ERROR,   RESET,   BY(DRIVER_RECOVERED)),
    RULE(FATAL_EVENT,        HARDWARE_ERROR,   RESET,   BY(CLEAR) | BY(REBOOT)),
    RULE(UNCORRECTED_ERRORS, HARDWARE_ERROR,   RESET,   BY(CLEAR) | BY(REBOOT)),
    RULE(REPORTED,           REPORTED,         WATCH,   BY(CLEAR)),

    RULE(INTERMITTENT,       INTERMITTENT,     WATCH,   BY(CLEAR) | BY(END_OF_STRIKES)),
    RULE(ADVISORY,           ADVISORY,         WATCH,   BY(CLEAR) | BY(END_OF_STRIKES)),
    RULE(SLOW,               SLOW,             WATCH,   BY(CLEAR) | BY(GOOD_ROUND)),
    RULE(PARTIAL_COVERAGE,   PARTIAL_COVERAGE, WATCH,   BY(CLEAR) | BY(GOOD_ROUND)),
    RULE(REMAP_PENDING,      HARDWARE_WARNING, RESET,   BY(TEN_GOOD_MINUTES)),
    RULE(WARNING_EVENT,      HARDWARE_WARNING, WATCH,   BY(CLEAR) | BY(REBOOT)),
    RULE(CORRECTED_ERRORS,   HARDWARE_WARNING, WATCH,   BY(CLEAR) | BY(REBOOT)),
    RULE(LINK_DOWN,          HARDWARE_WARNING, WATCH,   BY(TEN_GOOD_MINUTES)),
    RULE(HOT,                HARDWARE_WARNING, WATCH,   BY(TEN_GOOD_MINUTES)),
    RULE(THROTTLED,          HARDWARE_WARNING, WATCH,   BY(TEN_GOOD_MINUTES)),
    RULE(PCIE_NARROW,        HARDWARE_WARNING, WATCH,   BY(TEN_GOOD_MINUTES)),
    RULE(LINK_ERRORS,        HARDWARE_WARNING, WATCH,   BY(QUIET_DAY)),
    RULE(PCIE_ERRORS,        HARDWARE_WARNING, WATCH,   BY(QUIET_DAY)),
};
// clang-format on
