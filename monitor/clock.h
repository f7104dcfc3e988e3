// Times and durations. The rules never read a clock: they are passed a `struct moment`, so that
// tests can run them in simulated time.
#pragma once

#include "common/record.h"

// Durations are in microseconds.
#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX

enum { BOOT_ID_SIZE = 40 };

struct moment {
    int64_t wall;   // since the epoch; only for showing, and for lining rounds up across nodes
    int64_t steady; // never steps, and carries on over reboots; every age and deadline uses it
};

// `booted_at` is the steady time at which this boot began.
struct moment moment_now(int64_t booted_at);

// How long the node was down between two readings of the wall clock, which is all that can tell.
// A clock that is wrong at boot must not age what is stored, so more than a day counts as none.
int64_t downtime_between(int64_t stopped, int64_t started);

// The label for an earlier moment: its wall time or, if the clock has been stepped since, the time
// that gives its true age by the clock as it is now.
int64_t moment_label(struct moment then, struct moment now);

// Empty if the kernel does not say.
void boot_id_read(char id[BOOT_ID_SIZE]);

// "2026-12-25T10:05:00Z", or null for UNKNOWN.
json_t *time_to_json(int64_t wall);

// An RFC 3339 time as µs since the epoch, to the second, or -EINVAL.
int64_t rfc3339_parse(const char *text);

// Adds without overflow: the sum stops at NEVER.
static inline int64_t time_after(int64_t time, int64_t duration) {
    int64_t sum = 0;
    return __builtin_add_overflow(time, duration, &sum) ? NEVER : sum;
}

static inline int64_t min64(int64_t one, int64_t other) {
    return one < other ? one : other;
}

static inline int64_t max64(int64_t one, int64_t other) {
    return one > other ? one : other;
}

static inline double in_seconds(int64_t duration) {
    return (double)duration / (double)SECOND;
}
