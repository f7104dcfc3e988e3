#include "monitor/workers/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "monitor/clock.h"
#include "monitor/workers/proc_files.h"

// The time from SIGTERM to SIGKILL. It is short so that two hung tests, each with its timeout and
// this wait, fit in 15 s.
#define TERM_GRACE (1500 * MILLISECOND)
#define KILL_TIMEOUT (3 * SECOND)
// How often to read the clock while a child runs. A much later reading shows that this process was
// suspended. The child then probably was too, or was blocked on its pipe, so its deadline is
// extended.
#define CLOCK_CHECK_INTERVAL (250 * MILLISECOND)
#define CLOCK_CHECK_TOLERANCE (50 * MILLISECOND)
// How long a worker may take to exit after its last message.
#define EXIT_TIMEOUT (2 * SECOND)

enum {
    // The limit on a worker's output. The count restarts at each progress message of a stress test.
    MAX_OUTPUT_BYTES = 64 << 20,
    MAX_PLAIN_OUTPUT_BYTES = 1 << 20,
    // Enough reads to empty a pipe. The limit keeps a grandchild that goes on writing from blocking
    // us.
    MAX_DRAIN_READS = 32,
};

enum process_stage { STAGE_RUNNING, STAGE_TERMINATED, STAGE_KILLED, STAGE_STUCK, STAGE_GONE };

struct process {
    struct process_handlers handlers;
    pid_t pid;
    // Set only for a worker left by an earlier daemon, which is not our child; otherwise UNKNOWN.
    int64_t start_time;
    enum process_stage stage;
    int64_t kill_timeout;
    int64_t first_timeout;
    int64_t timeout; // the duration from which `deadline` was computed
    int64_t deadline;
    int64_t clock_checked_at;
    sd_event_source *timer, *output, *errors;
    struct process_end end;
    size_t total_bytes;
    size_t error_length;
    char error_line[MESSAGE_SIZE], last_error_line[MESSAGE_SIZE];
    size_t length;
    char buffer[MAX_MESSAGE_BYTES + 1];
};

DEFINE_CLEANUP(struct process *, process_free)

static bool is_adopted(const struct process *process) {
    return process->start_time != UNKNOWN;
}

static void send_signal(const struct process *process, int number) {
    if (!is_adopted(process) || process_is_alive(process->pid, process->start_time))
        kill(-process->pid, number);
}

// Returns the time, and extends the deadline by however long this process was not running.
static int64_t check_clock(struct process *process) {
    const int64_t now = moment_now(0).steady;
    const int64_t stall =
        max64(now - process->clock_checked_at - CLOCK_CHECK_INTERVAL - CLOCK_CHECK_TOLERANCE, 0);
    process->clock_checked_at = now;
    process->deadline = time_after(process->deadline, stall);
    process->end.stall = max64(process->end.stall, stall);
    return now;
}

static void arm_timer(struct process *process, int64_t now) {
    const bool checks_clock = process->deadline != NEVER || is_adopted(process);
    const int64_t at = min64(process->deadline, checks_clock ? now + CLOCK_CHECK_INTERVAL : NEVER);
    sd_event_source_set_time(process->timer, (uint64_t)at);
    sd_event_source_set_enabled(process->timer, at == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static void enter_stage(struct process *process, enum process_stage stage, int64_t duration) {
    const int64_t now = check_clock(process);
    process->stage = stage;
    process->deadline = time_after(now, duration);
    process->timeout = duration;
    arm_timer(process, now);
}

// Sends SIGTERM to the process and records why, unless it is already being stopped.
static void terminate(struct process *process, enum ending ending, const char *message) {
    if (process->stage != STAGE_RUNNING)
        return;
    process->end.ending = ending;
    TEXT_SET(process->end.message, message);
    send_signal(process, SIGTERM);
    send_signal(process, SIGCONT);
    enter_stage(process, STAGE_TERMINATED, TERM_GRACE);
}

static void terminate_as_garbled(struct process *process) {
    process->end.garbled |= process->stage == STAGE_RUNNING;
    terminate(process, ENDING_CRASHED, "sent a garbled reply");
}

static void handle_output_line(struct process *process, const char *line, size_t length) {
    struct message message;
    int64_t timeout = message_parse(line, length, &message);
    if (timeout >= 0)
        timeout = process->handlers.message(process->handlers.context, &message);
    if (timeout < 0) {
        terminate_as_garbled(process);
    } else if (message.type == MESSAGE_END) {
        process->kill_timeout = max64(process->first_timeout, KILL_TIMEOUT);
        enter_stage(process, STAGE_RUNNING, EXIT_TIMEOUT);
    } else {
        if (message.type == MESSAGE_PROGRESS)
            process->total_bytes = 0;
        enter_stage(process, STAGE_RUNNING, timeout);
    }
}

// Returns the number of bytes read. Closes the pipe at its end, or after an error.
static size_t read_pipe(sd_event_source **source, char *buffer, size_t size) {
    const ssize_t length = *source ? read(sd_event_source_get_io_fd(*source), buffer, size) : 0;
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        *source = sd_event_source_disable_unref(*source);
    return length > 0 ? (size_t)length : 0;
}

static bool read_output(struct process *process) {
    char *line = process->buffer;
    const size_t got = read_pipe(&process->output, line + process->length,
                                 sizeof process->buffer - process->length);
    size_t left = process->length + got;
    for (char *end; process->stage == STAGE_RUNNING && (end = memchr(line, '\n', left));) {
        handle_output_line(process, line, (size_t)(end - line));
        left -= (size_t)(end + 1 - line);
        line = end + 1;
    }
    process->total_bytes += got;
    if (left == sizeof process->buffer || process->total_bytes > MAX_OUTPUT_BYTES)
        terminate_as_garbled(process);
    process->length = process->stage == STAGE_RUNNING ? left : 0;
    memmove(process->buffer, line, process->length);
    return got > 0;
}

static void end_error_line(struct process *process) {
    if (process->error_length > 0)
        TEXT_FORMAT(process->last_error_line, "%.*s", (int)process->error_length,
                    process->error_line);
    process->error_length = 0;
}

static bool read_errors(struct process *process) {
    char chunk[4096];
    const size_t got = read_pipe(&process->errors, chunk, sizeof chunk);
    for (size_t i = 0; i < got; i++) {
        if (chunk[i] == '\n')
            end_error_line(process);
        else if (process->error_length < sizeof process->error_line)
            process->error_line[process->error_length++] = chunk[i];
    }
    if (!process->handlers.message && (process->total_bytes += got) > MAX_PLAIN_OUTPUT_BYTES) {
        process->errors = sd_event_source_disable_unref(process->errors);
        terminate(process, ENDING_CRASHED, "printed far too much");
    }
    return got > 0;
}

static void drain_pipes(struct process *process) {
    for (int i = 0; i < MAX_DRAIN_READS && read_output(process); i++)
        continue;
    for (int i = 0; i < MAX_DRAIN_READS && read_errors(process); i++)
        continue;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *context) {
    (void)fd, (void)events;
    struct process *process = context;
    if (source == process->output)
        read_output(process);
    else
        read_errors(process);
    return 0;
}

static void report_end(struct process *process, enum process_stage stage) {
    enter_stage(process, stage, NEVER);
    end_error_line(process);
    struct process_end end = process->end;
    process_end_add_last_line(&end, process->last_error_line);
    end.stuck = stage == STAGE_STUCK;
    process->handlers.ended(process->handlers.context, &end);
}

static bool is_suspended(const struct process *process) {
    siginfo_t child = {0};
    return waitid(P_PID, (id_t)process->pid, &child, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           child.si_pid;
}

static void handle_missed_deadline(struct process *process, int64_t now) {
    drain_pipes(process);
    if (process->deadline > now)
        return;
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "gave no answer for %g s", in_seconds(process->timeout));
    if (is_suspended(process))
        terminate(process, ENDING_HOST_ERROR, "was suspended until its time was over");
    else
        terminate(process, ENDING_HUNG, message);
}

static int on_timer(sd_event_source *source, uint64_t at, void *context) {
    (void)source, (void)at;
    struct process *process = context;
    const int64_t now = check_clock(process);
    if (is_adopted(process) && !process_is_alive(process->pid, process->start_time)) {
        report_end(process, STAGE_GONE);
    } else if (now < process->deadline) {
        arm_timer(process, now);
    } else if (process->stage == STAGE_RUNNING) {
        handle_missed_deadline(process, now);
    } else if (process->stage == STAGE_TERMINATED) {
        send_signal(process, SIGKILL);
        enter_stage(process, STAGE_KILLED, process->kill_timeout);
    } else {
        report_end(process, STAGE_STUCK);
    }
    return 0;
}

// Records how a process ended, when it did so without a signal from us.
static void record_exit(struct process *process, const siginfo_t *child) {
    const int64_t stall = process->end.stall;
    end_error_line(process);
    process->end = child->si_code == CLD_EXITED
                       ? process_end_by_exit(child->si_status, process->last_error_line)
                       : process_end_by_signal(child->si_status, process->last_error_line);
    process->end.stall = stall;
    // The line is already part of `end.message`, so do not append it again.
    process->last_error_line[0] = '\0';
}

void process_reap(struct process *process) {
    siginfo_t child = {0};
    if (is_adopted(process) ||
        waitid(P_PID, (id_t)process->pid, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || !child.si_pid)
        return;

    // Kill the rest of the child's process group before reaping the child. Until then, its id
    // cannot be reused by another process.
    send_signal(process, SIGKILL);
    drain_pipes(process);
    if (process->length > 0 && child.si_code == CLD_EXITED && child.si_status == 0)
        terminate_as_garbled(process); // the child's last message was cut off
    if (process->stage == STAGE_RUNNING)
        record_exit(process, &child);
    waitpid(process->pid, NULL, WNOHANG);
    report_end(process, STAGE_GONE);
}

void process_cancel(struct process *process, int64_t kill_timeout) {
    if (process->stage != STAGE_RUNNING)
        return;
    drain_pipes(process);
    process->kill_timeout = max64(kill_timeout, KILL_TIMEOUT);
    terminate(process, ENDING_YIELDED, "was stopped");
}

// Creates a pipe, has the event loop watch its read end through `source`, and returns its write
// end.
static int open_pipe(sd_event *loop, struct process *process, sd_event_source **source) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    const int error = sd_event_add_io(loop, source, ends[0], EPOLLIN, on_readable, process);
    if (error < 0) {
        close(ends[0]);
        close(ends[1]);
        return error;
    }
    sd_event_source_set_io_fd_own(*source, true);
    return ends[1];
}

static struct process *process_new(sd_event *loop, const struct process_handlers *handlers) {
    CLEANUP(freep) struct process *process = calloc(1, sizeof *process);
    if (!process || sd_event_add_time(loop, &process->timer, CLOCK_MONOTONIC, UINT64_MAX,
                                      MILLISECOND, on_timer, process) < 0)
        return NULL;
    process->handlers = *handlers;
    process->start_time = UNKNOWN;
    process->stage = STAGE_GONE;
    process->kill_timeout = KILL_TIMEOUT;
    process->clock_checked_at = moment_now(0).steady;
    return TAKE(process);
}

static void closep(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

int process_start(sd_event *loop, const struct program *program,
                  const struct process_handlers *handlers, struct process **process) {
    CLEANUP(process_freep) struct process *started = process_new(loop, handlers);
    if (!started)
        return -ENOMEM;
    CLEANUP(closep) const int output = open_pipe(loop, started, &started->output);
    CLEANUP(closep) const int errors = open_pipe(loop, started, &started->errors);
    if (output < 0 || errors < 0)
        return output < 0 ? output : errors;
    started->pid = program_spawn(program, handlers->message ? output : errors, errors);
    if (started->pid < 0)
        return started->pid;
    started->first_timeout = program->timeout;
    enter_stage(started, STAGE_RUNNING, program->timeout);
    *process = TAKE(started);
    return 0;
}

int process_adopt(sd_event *loop, int32_t pid, int64_t start_time,
                  const struct process_handlers *handlers, struct process **process) {
    if (pid <= 1 || !process_is_alive(pid, start_time))
        return -ESRCH;
    struct process *adopted = process_new(loop, handlers);
    if (!adopted)
        return -ENOMEM;
    adopted->pid = pid;
    adopted->start_time = start_time;
    adopted->stage = STAGE_RUNNING;
    terminate(adopted, ENDING_YIELDED, "was stopped");
    *process = adopted;
    return 0;
}

void process_free(struct process *process) {
    if (!process)
        return;
    if (process->stage != STAGE_GONE)
        send_signal(process, SIGKILL);
    sd_event_source_disable_unref(process->timer);
    sd_event_source_disable_unref(process->output);
    sd_event_source_disable_unref(process->errors);
    free(process);
}

int32_t process_pid(const struct process *process) {
    return process->pid;
}
