// Decides which of the jobs' reports count, and applies those to their GPUs. Anyone on the node can
// send one, so each is checked for its form, its GPU, its sender's rate and its sender's user.
#pragma once

#include "monitor/node.h"

enum {
    MAX_REPORT_SENDERS = 256, // pairs of a user and a GPU whose rate is remembered
    // For each user and GPU: so many at once, and then one in each interval.
    PASS_BURST = 32,
    WRONG_BURST = 8,
};
#define PASS_INTERVAL SECOND
#define WRONG_INTERVAL (10 * SECOND)

// One user's reports of wrong results on one GPU, or that user's other reports on it.
struct report_sender {
    char gpu[GPU_ID_SIZE];
    int64_t user;
    int64_t refilled_at; // when it may send a whole burst again
    // The number of the inspection that will show whether `waiting` counts, or 0 if none waits.
    int64_t awaited_inspection;
    struct received_report waiting;
};

// Start with only the first four members set.
struct job_reports {
    struct node *node;
    void (*on_accepted)(void *context, const struct gpu *gpu,
                        const struct received_report *received);
    void (*on_refused)(void *context, enum report_refusal why, int64_t user);
    void *context;
    // Kept apart, so that passes cannot crowd out a wrong result.
    struct report_sender passes[MAX_REPORT_SENDERS], wrong_results[MAX_REPORT_SENDERS];
};

// Takes one datagram. `length` is its whole length, and none of it is read if that is too great.
// Returns whether the node's schedule and verdicts must now be brought up to date.
bool job_reports_receive(struct job_reports *reports, const char *datagram, size_t length,
                         int64_t user, struct moment now);

// Accepts or refuses the reports whose inspection has ended, or will not come. Returns the same.
bool job_reports_advance(struct job_reports *reports, struct moment now);
