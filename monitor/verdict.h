// A verdict on a GPU or a node: its state, the reason for that state, and what to do about it.
#pragma once

#include <stdbool.h>

#include "common/action.h"
#include "common/text.h"

// A scale, worst first.
enum state { STATE_FAILED, STATE_UNKNOWN, STATE_DEGRADED, STATE_UNTESTED, STATE_HEALTHY };

// X(id, released name, state, rank). Of two reasons in one state, the lower rank is the worse.
#define REASONS(X)                                                                                 \
    X(WRONG_RESULT, "wrong_result", FAILED, 1)                                                     \
    X(HUNG, "hung", FAILED, 2)                                                                     \
    X(CRASHED, "crashed", FAILED, 3)                                                               \
    X(DRIVER_ERROR, "driver_error", FAILED, 4)                                                     \
    X(MISSING, "missing", FAILED, 5)                                                               \
    X(HARDWARE_ERROR, "hardware_error", FAILED, 6)                                                 \
    X(REPORTED, "reported", FAILED, 7)                                                             \
    X(VERDICTS_LOST, "verdicts_lost", UNKNOWN, 0)                                                  \
    X(STARTING, "starting", UNKNOWN, 1)                                                            \
    X(UNCONFIRMED, "unconfirmed", UNKNOWN, 2)                                                      \
    X(INCOMPLETE, "incomplete", UNKNOWN, 3)                                                        \
    X(DRIVER_UNAVAILABLE, "driver_unavailable", UNKNOWN, 4)                                        \
    X(STALE, "stale", UNKNOWN, 5)                                                                  \
    X(UNSUPPORTED, "unsupported", UNKNOWN, 6)                                                      \
    X(PERMISSION_DENIED, "permission_denied", UNKNOWN, 7)                                          \
    X(NO_GPUS, "no_gpus", UNKNOWN, 8)                                                              \
    X(INTERMITTENT, "intermittent", DEGRADED, 1)                                                   \
    X(JOB_WRONG_RESULT, "job_wrong_result", DEGRADED, 2)                                           \
    X(ADVISORY, "advisory", DEGRADED, 3)                                                           \
    X(SLOW, "slow", DEGRADED, 4)                                                                   \
    X(PARTIAL_COVERAGE, "partial_coverage", DEGRADED, 5)                                           \
    X(HARDWARE_WARNING, "hardware_warning", DEGRADED, 6)                                           \
    X(BUSY, "busy", UNTESTED, 1)                                                                   \
    X(PAUSED, "paused", UNTESTED, 2)                                                               \
    X(OK, "ok", HEALTHY, 1)

enum reason {
#define X(id, ...) REASON_##id,
    REASONS(X)
#undef X
        REASON_COUNT
};

struct verdict {
    enum reason reason;
    enum action action;
    char message[MESSAGE_SIZE];
};

extern const struct names verdict_state_names, verdict_reason_names;

enum state reason_state(enum reason reason);
bool reason_is_worse(enum reason reason, enum reason than);

// Returns true, so that a rule can give its verdict and say that it applied in one statement.
bool verdict_set(struct verdict *verdict, enum reason reason, enum action action,
                 const char *format, ...) PRINTF_LIKE(4, 5);

// Counts the verdicts that share one state, for the node's message.
struct tally {
    int count;
    int by_reason[REASON_COUNT];
    enum action action; // the strongest
    bool mixed;         // they differ in reason or in action
};

void tally_add(struct tally *tally, enum reason reason, enum action action);

// "; in all 1 hung, 2 missing; strongest action: reboot", or nothing if the verdicts are all alike.
void tally_describe(const struct tally *tally, char text[MESSAGE_SIZE]);
