// Tells the daemon of one GPU's checks. A missing daemon is no error. Only a wrong result waits,
// briefly and once, if the daemon's queue is full.
#pragma once

#include <sys/un.h>

#include "common/job_report.h"

struct reporter {
    int socket; // negative if there are to be no reports
    struct sockaddr_un address;
    struct job_report passes, wrong; // yet to be sent, unless `checks` is 0
    double passes_sent_at, last_check_at;
    bool last_was_wrong, may_wait;
};

// `subject` has the fields that name the GPU. With a NULL `default_path`, only GPUVET_SOCKET can
// name a daemon.
void reporter_open(struct reporter *reporter, const struct job_report *subject,
                   const char *default_path);

void reporter_add_pass(struct reporter *reporter, bool whole);
void reporter_add_wrong(struct reporter *reporter, const struct probe_report *report, int64_t seed,
                        bool repeated);

// Sends what is left, however recent the last report is.
void reporter_flush(struct reporter *reporter);
void reporter_close(struct reporter *reporter);
