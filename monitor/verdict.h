// The words in which gpuvet gives its verdict on a GPU or a node.
#pragma once

#include <stdbool.h>

#include "common/names.h"
#include "common/text.h"

// Worst first.
enum state { STATE_FAILED, STATE_UNKNOWN, STATE_DEGRADED, STATE_UNTESTED, STATE_HEALTHY };

// By state, and within one by precedence.
enum reason {
    REASON_WRONG_RESULT,
    REASON_HUNG,
    REASON_CRASHED,
    REASON_DRIVER_ERROR,
    REASON_MISSING,
    REASON_HARDWARE_ERROR,
    REASON_REPORTED,

    REASON_STARTING,
    REASON_UNCONFIRMED,
    REASON_INCOMPLETE,
    REASON_DRIVER_UNAVAILABLE,
    REASON_STALE,
    REASON_UNSUPPORTED,
    REASON_PERMISSION_DENIED,
    REASON_NO_GPUS,

    REASON_INTERMITTENT,
    REASON_ADVISORY,
    REASON_SLOW,
    REASON_PARTIAL_COVERAGE,
    REASON_HARDWARE_WARNING,

    REASON_BUSY,
    REASON_PAUSED,

    REASON_OK,
};

// Mildest first.
enum action {
    ACTION_NONE,
    ACTION_WATCH,
    ACTION_CHECK_SOFTWARE,
    ACTION_RESET,
    ACTION_REBOOT,
    ACTION_REPLACE,
};

struct verdict {
    enum reason reason;
    enum action action;
    char message[MESSAGE_SIZE];
};

extern const struct names verdict_state_names, verdict_reason_names, verdict_action_names;

enum state reason_state(enum reason reason);

static inline enum action stronger_action(enum action one, enum action other) {
    return one > other ? one : other;
}

// Returns true, so that a rule can give its verdict and say that it applied in one statement.
bool verdict_set(struct verdict *verdict, enum reason reason, enum action action,
                 const char *format, ...) PRINTF_LIKE(4, 5);

// Several verdicts in one state: those of GPUs, and of the node's own findings.
struct tally {
    int count;
    int by_reason[REASON_OK + 1];
    enum action action; // the gravest
    bool mixed;         // they differ in reason or in action
};

void tally_add(struct tally *tally, enum reason reason, enum action action);

// "; in all 1 hung, 2 missing; gravest remedy: reboot", or nothing unless they are mixed.
void tally_describe(const struct tally *tally, char text[MESSAGE_SIZE]);
