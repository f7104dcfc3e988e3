#include "library/trial.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "library/backend.h"
#include "probes/harness/device.h"

enum { MOST_CHILDREN = 4, MESSAGE_SECONDS = 60, EXIT_SECONDS = 5, NAP_US = 2000 };

struct child {
    pid_t pid;
    int socket;
};

static int spawn(pid_t *pid, int socket, char *const arguments[]) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return -error;
    error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO)
                ?: posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0)
                ?: posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO)
                ?: posix_spawn(pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -error;
}

static int start_child(struct child *child, int device, probe_set probes,
                       const char *runtime_file) {
    Dl_info module;
    char program[PATH_MAX], device_text[16], probes_text[24];
    int sockets[2];
    if (!dladdr(&gpuvet_backend, &module))
        return -ENOENT;
    snprintf(program, sizeof program, "%.*s/gpuvet-trial",
             (int)(strrchr(module.dli_fname, '/') - module.dli_fname), module.dli_fname);
    snprintf(device_text, sizeof device_text, "%d", device);
    snprintf(probes_text, sizeof probes_text, "%" PRId64, probes);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return -errno;
    const int error =
        spawn(&child->pid, sockets[1],
              (char *const[]){program, GPUVET_VERSION, (char *)runtime_file,
                              (char *)module.dli_fname, device_text, probes_text, NULL});
    close(sockets[1]);
    if (error < 0)
        close(sockets[0]);
    child->socket = sockets[0];
    return error;
}

// Returns -ETIMEDOUT if the child hangs, and -EPIPE if it has ended.
static int receive(const struct child *child, struct trial_message *message) {
    const double deadline = host_seconds() + MESSAGE_SECONDS;
    while (poll(&(struct pollfd){.fd = child->socket, .events = POLLIN}, 1, 1000) <= 0)
        if (host_seconds() > deadline)
            return -ETIMEDOUT;
    return recv(child->socket, message, sizeof *message, MSG_DONTWAIT | MSG_TRUNC) ==
                   sizeof *message
               ? 0
               : -EPIPE;
}

// Waits a little for the child to give back its GPU memory. The job may have reaped it already, and
// its id must then be left alone.
static void end_child(const struct child *child) {
    close(child->socket);
    const double deadline = host_seconds() + EXIT_SECONDS;
    while (waitpid(child->pid, NULL, WNOHANG) == 0 && host_seconds() < deadline) {
        kill(child->pid, SIGKILL);
        usleep(NAP_US);
    }
}

static void leave_out(struct trial *trial, enum probe_id id, const char *why) {
    if (!*trial->problem)
        TEXT_FORMAT(trial->problem, "in a trial on this unvalidated architecture, %s failed: %s",
                    name_of(&probe_names, (int)id), why);
}

// A probe that finds a fault has done its work, and is safe to use.
static void note_result(struct trial *trial, enum probe_id id,
                        const struct trial_message *message) {
    const struct probe_report *report = &message->report;
    const bool found_fault = report->result == RESULT_FAIL && !report->advisory;
    if (found_fault && !trial_found_fault(trial))
        trial->wrong = *message;
    if (found_fault || report->result == RESULT_PASS || report->result == RESULT_UNSUPPORTED)
        trial->usable |= PROBE_BIT(id);
    else
        leave_out(trial, id, report->message);
}

// Takes the probes that the child has tried out of `untried`. Returns false if another child would
// be of no use.
static bool follow_child(struct trial *trial, const struct child *child,
                         const struct gpu_identity *gpu, probe_set *untried) {
    struct trial_message message;
    const bool answered = receive(child, &message) == 0;
    if (!answered || message.report.result != RESULT_PASS) {
        if (!*trial->problem)
            TEXT_FORMAT(trial->problem,
                        "the trial on this unvalidated architecture did not start: %s",
                        answered ? message.report.message : "its process gave no answer");
        return false;
    }
    // The child numbers GPUs by the environment as it is now, and the job by what it was earlier.
    if (strcmp(message.gpu.id, gpu->id) != 0 || strcmp(message.gpu.uuid, gpu->uuid) != 0) {
        TEXT_FORMAT(trial->problem,
                    "the trial on this unvalidated architecture opened another GPU, "
                    "%s: has the job changed its list of visible devices?",
                    message.gpu.id);
        return false;
    }
    for (enum probe_id id = 0; id < PROBE_COUNT; id++) {
        if (!(*untried & PROBE_BIT(id)))
            continue;
        *untried &= ~PROBE_BIT(id);
        const int error = receive(child, &message);
        if (error < 0) {
            leave_out(trial, id, error == -EPIPE ? "it crashed" : "it hung");
            return error == -EPIPE;
        }
        note_result(trial, id, &message);
        if (message.report.result == RESULT_TIMEOUT)
            return false;
        if (message.report.result == RESULT_ERROR || message.report.result == RESULT_SKIPPED)
            break;
    }
    return true;
}

void trial_run(struct trial *trial, int device, const struct gpu_identity *gpu, probe_set probes,
               const char *runtime_file) {
    *trial = (struct trial){0};
    bool going = true;
    for (int children = 0; going && probes && children < MOST_CHILDREN; children++) {
        struct child child = {0};
        const int error = start_child(&child, device, probes, runtime_file);
        if (error < 0) {
            TEXT_FORMAT(trial->problem, "gpuvet-trial cannot be started: %s", strerror(-error));
            return;
        }
        going = follow_child(trial, &child, gpu, &probes);
        end_child(&child);
    }
}

void trial_send(const struct trial_message *message) {
    if (send(STDIN_FILENO, message, sizeof *message, MSG_NOSIGNAL) < 0)
        _exit(EXIT_FAILURE);
}
