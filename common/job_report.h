// What a job that checks its own GPU tells the daemon: one JSON object in one datagram, with no
// answer. Jobs and daemons of different releases meet, so keys may be added but never changed.
#pragma once

#include "common/gpu.h"
#include "common/round.h"

#define JOB_SOCKET_DEFAULT "/run/gpuvet/jobs/gpuvet.sock"

enum {
    MAX_JOB_REPORT_BYTES = 2048,
    MAX_JOB_REPORT_CHECKS = 1000000,
    JOB_REPORT_SECONDS = 10, // a job waits this long between reports of passes
};

enum job_result { JOB_PARTIAL, JOB_PASS, JOB_WRONG };

struct job_report {
    enum job_result result; // of the latest check
    int32_t checks;         // since the last report
    char gpu[GPU_ID_SIZE];  // its PCI address
    char uuid[GPU_NAME_SIZE];
    bool partition_unknown; // `gpu` names only the card
    int32_t units;          // as many as the job can use

    // For JOB_WRONG. The probe is text, since a newer job may have probes that we lack.
    char probe[32];
    int64_t seed; // of a quick round
    int32_t units_wrong;
    bool repeated; // the probe failed again with the same seed
    struct evidence evidence;
};

extern const struct record job_report_record;

// Returns the datagram's length, or 0 without memory.
size_t job_report_format(const struct job_report *report, char datagram[MAX_JOB_REPORT_BYTES]);

// Returns -EBADMSG for anything but one whole report.
int job_report_parse(const char *datagram, size_t length, struct job_report *report);
