// Parses the time range of a history query from `since` and `until` as people type them.
#pragma once

#include "common/text.h"
#include "monitor/clock.h"

// In µs since the epoch. Both ends belong to it.
struct window {
    int64_t since, until;
};

// An empty text leaves that end open. A time without a zone is in this process's zone.
int window_parse(const char *since, const char *until, int64_t now, struct window *window,
                 char error[MESSAGE_SIZE]);
