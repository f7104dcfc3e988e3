#include "library/reporter.h"

#include <errno.h>
#include <linux/sockios.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probes/harness/device.h"

enum { WRONG_RESULT_WAIT_US = 100000 };

void reporter_open(struct reporter *reporter, const struct job_report *subject,
                   const char *default_path) {
    *reporter = (struct reporter){.socket = -1,
                                  .address.sun_family = AF_UNIX,
                                  .passes = *subject,
                                  .wrong = *subject,
                                  .passes_sent_at = -INFINITY};
    reporter->passes.checks = reporter->wrong.checks = 0;
    const char *path = getenv("GPUVET_SOCKET") ?: default_path;
    if (!path || !*path || strlen(path) >= sizeof reporter->address.sun_path)
        return;
    memcpy(reporter->address.sun_path, path, strlen(path));
    reporter->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    reporter->may_wait =
        setsockopt(reporter->socket, SOL_SOCKET, SO_SNDTIMEO,
                   &(struct timeval){.tv_usec = WRONG_RESULT_WAIT_US}, sizeof(struct timeval)) == 0;
}

static bool last_is_unread(const struct reporter *reporter) {
    int bytes = 0;
    return ioctl(reporter->socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

// A report that cannot be sent is kept, and later checks are added to it. A job may end on a wrong
// result, so that waits for its turn in a queue that others have filled, unless waiting has failed.
static bool send_report(struct reporter *reporter, struct job_report *report) {
    char datagram[MAX_JOB_REPORT_BYTES];
    const size_t length = job_report_format(report, datagram);
    const bool waits = report->result == JOB_WRONG && reporter->may_wait;
    if (length == 0)
        return false;
    if (sendto(reporter->socket, datagram, length, (waits ? 0 : MSG_DONTWAIT) | MSG_NOSIGNAL,
               (const struct sockaddr *)&reporter->address, sizeof reporter->address) < 0) {
        reporter->may_wait &= !(waits && errno == EAGAIN);
        return false;
    }
    report->checks = 0;
    reporter->last_was_wrong = report->result == JOB_WRONG;
    return true;
}

// The daemon's queue is short and all jobs share it. So while our last report is unread, only a
// wrong result that follows a pass is added to it.
static void send_due(struct reporter *reporter, double least_seconds) {
    if (reporter->socket < 0)
        return;
    if (reporter->wrong.checks > 0 && !(reporter->last_was_wrong && last_is_unread(reporter)))
        send_report(reporter, &reporter->wrong);
    const double now = host_seconds();
    // The daemon dates a pass by its arrival, and one that was held back may be days old.
    if (now - reporter->last_check_at > 2 * JOB_REPORT_SECONDS)
        reporter->passes.result = JOB_PARTIAL;
    if (reporter->passes.checks > 0 && reporter->wrong.checks == 0 &&
        now - reporter->passes_sent_at >= least_seconds && !last_is_unread(reporter) &&
        send_report(reporter, &reporter->passes))
        reporter->passes_sent_at = now;
}

static void count_check(struct job_report *report, enum job_result result) {
    report->result = result;
    report->checks += report->checks < MAX_JOB_REPORT_CHECKS;
}

void reporter_add_pass(struct reporter *reporter, bool whole) {
    reporter->last_check_at = host_seconds();
    count_check(&reporter->passes,
                whole && !reporter->passes.partition_unknown ? JOB_PASS : JOB_PARTIAL);
    send_due(reporter, JOB_REPORT_SECONDS);
}

void reporter_add_wrong(struct reporter *reporter, const struct probe_report *report, int64_t seed,
                        bool repeated) {
    struct job_report *wrong = &reporter->wrong;
    count_check(wrong, JOB_WRONG);
    TEXT_SET(wrong->probe, name_of(&probe_names, (int)report->probe));
    wrong->seed = seed;
    wrong->units_wrong = report->units_wrong;
    wrong->repeated = repeated;
    wrong->evidence = report->evidence;
    send_due(reporter, JOB_REPORT_SECONDS);
}

void reporter_flush(struct reporter *reporter) {
    send_due(reporter, 0);
}

void reporter_close(struct reporter *reporter) {
    reporter_flush(reporter);
    if (reporter->socket >= 0)
        close(reporter->socket);
    reporter->socket = -1;
}
