#include "daemon/job_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "daemon/job_tally.h"
#include "http/listener.h"
#include "monitor/folder.h"
#include "monitor/job_reports.h"

// The most datagrams to read in one call, so that a flood leaves time for other work. It equals the
// length of the kernel's queue under systemd.
enum { MAX_DATAGRAMS_AT_ONCE = 512 };

#define REFUSAL_LOG_INTERVAL (10 * MINUTE)

struct job_socket {
    struct sockaddr_un address;
    sd_event_source *source; // owns the descriptor; NULL while the socket is closed
    int64_t quiet_until[REFUSAL_COUNT];
    struct job_reports reports;
};

static void on_accepted(void *context, const struct gpu *gpu,
                        const struct received_report *received) {
    job_tally_add(context, gpu, received);
}

static void on_refused(void *context, enum report_refusal why, int64_t user) {
    const struct daemon *daemon = context;
    int64_t *quiet_until = &daemon->job_socket->quiet_until[why];
    const int64_t now = daemon_now(daemon).steady;
    if (now < *quiet_until)
        return;
    *quiet_until = now + REFUSAL_LOG_INTERVAL;
    log_info("refused a job's report from user %" PRId64 ": %s", user,
             name_of(&report_refusal_names, (int)why));
}

// Reads one datagram and its sender's user id. Returns its whole length, even if it did not fit, or
// a negative errno. `control` fits only the credentials, so the kernel closes any descriptors sent.
static ssize_t datagram_read(int fd, struct iovec *buffer, int64_t *user) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = {.msg_iov = buffer,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    const ssize_t length = recvmsg(fd, &message, MSG_TRUNC | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return -errno;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return -EPROTO;
    struct ucred credentials;
    memcpy(&credentials, CMSG_DATA(header), sizeof credentials);
    *user = credentials.uid;
    return length;
}

// Whether jobs' reports can be read now. Until the GPUs are known, they stay in the socket's queue.
static bool may_read(const struct daemon *daemon) {
    return daemon->job_socket->source &&
           (node_is_inspected(daemon->node) || daemon->node->pause.active);
}

// Discards the cached status, and has the verdicts re-evaluated if `needs_review`. A job's report
// of a passed check does not need that, which saves a write to the disk.
static void reports_changed(struct daemon *daemon, bool needs_review) {
    json_decref(TAKE(daemon->status));
    if (needs_review)
        supervisor_wake(daemon->supervisor);
}

void job_socket_read(struct daemon *daemon) {
    struct job_socket *jobs = daemon->job_socket;
    for (int i = 0; i < MAX_DATAGRAMS_AT_ONCE && may_read(daemon); i++) {
        char datagram[MAX_JOB_REPORT_BYTES];
        int64_t user = UNKNOWN;
        const ssize_t length = datagram_read(sd_event_source_get_io_fd(jobs->source),
                                             &(struct iovec){datagram, sizeof datagram}, &user);
        if (length < 0)
            return;
        reports_changed(daemon, job_reports_receive(&jobs->reports, datagram, (size_t)length, user,
                                                    daemon_now(daemon)));
    }
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *context) {
    (void)source, (void)fd, (void)events;
    job_socket_read(context);
    return 0;
}

void job_socket_advance(struct daemon *daemon) {
    struct job_socket *jobs = daemon->job_socket;
    reports_changed(daemon, job_reports_advance(&jobs->reports, daemon_now(daemon)));
    if (jobs->source)
        sd_event_source_set_enabled(jobs->source, may_read(daemon) ? SD_EVENT_ON : SD_EVENT_OFF);
}

// Binds the socket and lets every user write to it. The chmod follows no symbolic link, because a
// container may be able to put one in the socket's folder.
static int socket_bind(int fd, const struct sockaddr_un *address) {
    const int made = folder_make(dirname(strdupa(address->sun_path)));
    if (made < 0)
        return made;
    listener_remove_stale_socket(address);
    if (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
        fchmodat(AT_FDCWD, address->sun_path, 0666, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    return 0;
}

static int socket_open(struct daemon *daemon, const char *path) {
    struct job_socket *jobs = daemon->job_socket;
    if (strlen(path) >= sizeof jobs->address.sun_path)
        return -ENAMETOOLONG;
    jobs->address.sun_family = AF_UNIX;
    memcpy(jobs->address.sun_path, path, strlen(path) + 1);
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int error = socket_bind(fd, &jobs->address);
    if (error >= 0)
        error = sd_event_add_io(daemon->loop, &jobs->source, fd, EPOLLIN, on_readable, daemon);
    if (error >= 0)
        return sd_event_source_set_io_fd_own(jobs->source, true);
    close(fd);
    return error;
}

// Closes and removes the socket. Its folder is kept, because running containers have it mounted.
static void socket_close(struct job_socket *jobs) {
    if (jobs->source)
        unlink(jobs->address.sun_path);
    jobs->source = sd_event_source_disable_unref(jobs->source);
}

void job_socket_apply_settings(struct daemon *daemon) {
    struct node *node = daemon->node;
    char *problem = node->problems[PROBLEM_JOB_SOCKET];
    char path[sizeof node->settings.socket + sizeof "/jobs/gpuvet.sock"];
    snprintf(path, sizeof path, "%s/jobs/gpuvet.sock", dirname(strdupa(node->settings.socket)));
    *problem = '\0';
    if (!node->settings.job_reports || access(path, F_OK) < 0)
        socket_close(daemon->job_socket);
    if (!node->settings.job_reports || daemon->job_socket->source)
        return;
    const int error = socket_open(daemon, path);
    if (error >= 0)
        return;
    text_format(problem, sizeof node->problems[0],
                "cannot take jobs' reports on %s: %s; fix that and reload, or turn "
                "daemon.job_reports off",
                path, strerror(-error));
    log_warning("%s", problem);
}

int job_socket_start(struct daemon *daemon) {
    struct job_socket *jobs = daemon->job_socket = calloc(1, sizeof *jobs);
    if (!jobs)
        return -ENOMEM;
    jobs->reports.node = daemon->node;
    jobs->reports.on_accepted = on_accepted;
    jobs->reports.on_refused = on_refused;
    jobs->reports.context = daemon;
    job_socket_apply_settings(daemon);
    return 0;
}

void job_socket_stop(struct daemon *daemon) {
    if (daemon->job_socket)
        socket_close(daemon->job_socket);
    free(TAKE(daemon->job_socket));
}
