// Parses dates and clock times as people and logs write them, and converts them to Unix time.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct calendar_time {
    struct tm parts; // a date that was not typed is today's
    bool has_date, lacks_year, has_year, is_iso, has_clock, has_seconds, has_zone;
    int days_back; // 1 for "yesterday", -1 for "24:00"
    int weekday;   // or UNKNOWN
    int dst;       // tm_isdst if the local zone was named, and otherwise UNKNOWN
    long offset;   // of any other zone, in seconds
};

bool calendar_parse(const char *text, const struct tm *today, struct calendar_time *parsed);

// True for "02:00-04:00", which would parse as two o'clock in a zone four hours behind UTC.
bool calendar_looks_like_range(const char *text);

// For a time without a date, the days to add so that it is the first such time after `after` or,
// if that is UNKNOWN, the last before `now`. Only a time given to the second may equal `after`.
int calendar_choose_day(const struct calendar_time *parsed, int64_t after, int64_t now);

// False for February 30, and for a weekday that does not fit the date.
bool calendar_date_exists(const struct calendar_time *parsed, int days_later);

// False for a local time that comes twice or never, on a night when the clocks change.
bool calendar_is_unambiguous(const struct calendar_time *parsed, int days_later);

// In µs since the epoch.
int64_t calendar_to_unix(const struct calendar_time *parsed, int days_later);
