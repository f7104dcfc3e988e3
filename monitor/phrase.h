// Numbers and times in words.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Returned by value, so `phrase_count(n).text` lives to the end of its expression.
struct phrase {
    char text[48];
};

struct phrase phrase_count(int64_t count);                    // "4,032"; "-" if unknown
struct phrase phrase_plural(size_t count, const char *thing); // "1 GPU", "8 GPUs"
struct phrase phrase_seconds(double seconds);                 // "0.31 ms", "2.40 s"
struct phrase phrase_clock(double seconds);                   // "9:58", "1:02:00"
struct phrase phrase_amount(double amount, const char *unit); // "812 T/s", "71 W"; "-" if unknown
struct phrase phrase_time(const char *rfc3339);               // "2026-12-25 10:05:00"
struct phrase phrase_span(int64_t duration);                  // "3 min", for µs
struct phrase phrase_age(const char *rfc3339);                // "3 min ago", "never"

// In this process's zone, by strftime's `format`.
struct phrase phrase_local_time(const char *rfc3339, const char *format)
    __attribute__((format(strftime, 2, 0)));

// As an option takes it, and never shorter than `seconds`: "2h", "90s".
struct phrase phrase_duration(double seconds);
