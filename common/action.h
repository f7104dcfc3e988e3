// What an operator should do about a GPU. Verdicts give one, and so do the vendors' event tables.
#pragma once

#include "common/names.h"

// A scale, mildest first.
enum action {
    ACTION_NONE,
    ACTION_WATCH,
    ACTION_CHECK_SOFTWARE,
    ACTION_RESET,
    ACTION_REBOOT,
    ACTION_REPLACE,
};

extern const struct names verdict_action_names;

static inline enum action stronger_action(enum action one, enum action other) {
    return one > other ? one : other;
}
