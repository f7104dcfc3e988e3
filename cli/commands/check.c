// A read from a failing disk can block despite SIGKILL, so a child process does all that might
// block. Before each step it sends the summary so far, and the parent prints the last one that it
// has when the child exits or the time is up.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "common/log.h"
#include "monitor/clock.h"
#include "monitor/store/stored_status.h"

struct child_task {
    const struct options *options;
    int64_t deadline;
    int64_t reserve; // the time that a step leaves unused for each fallback after it
    int pipe;
};

static int64_t now(void) {
    return moment_now(0).steady;
}

static void send_to_parent(const struct child_task *task, const struct summary *summary) {
    _Static_assert(sizeof *summary <= PIPE_BUF, "a summary must arrive whole");
    if (write(task->pipe, summary, sizeof *summary) < 0)
        _exit(EX_IOERR);
}

static struct summary unknown(const char *reason, const char *message) {
    struct summary summary = {.state = STATE_UNKNOWN};
    summary_set_unknown(&summary, reason, message);
    return summary;
}

static struct summary with_client_error(struct summary summary, const struct client *client) {
    summary.broken_install = client->broken;
    if (client->broken)
        summary_set_unknown(&summary, "broken_install", client->error);
    else
        summary_set_unknown(&summary, "no_daemon", client->error);
    return summary;
}

static struct summary summarise_stored_status(const struct child_task *task,
                                              const struct settings *settings,
                                              const struct client *client) {
    const struct summary summary =
        with_client_error((struct summary){.state = STATE_UNKNOWN}, client);
    send_to_parent(task, &summary);

    json_auto_t *stored = NULL;
    if (stored_status_read(settings, &stored) < 0)
        return summary;
    const struct pass_rules any = {.max_age = UNKNOWN};
    return with_client_error(summarise(stored, &task->options->gpus, &any), client);
}

static bool may_soon_be_probed(const json_t *status, const struct gpu_names *gpus) {
    EACH_IN (gpu, status, "gpus")
        if (gpu_is_named(gpu, gpus) && !flag_at(gpu, "fresh") && length_at(gpu, "holds") == 0 &&
            state_of(gpu) != STATE_FAILED && !json_is_object(json_object_get(status, "paused")))
            return true;
    return false;
}

// After a job, the driver takes a moment to free its memory, and until then a GPU is busy and is
// skipped. So an Epilog asks again while any of its GPUs has had no round, for half of its time.
static json_t *request_rounds(const struct child_task *task, struct client *client) {
    enum { PAUSE_US = 400000 };
    const struct options *options = task->options;
    const int64_t last_try = now() + (task->deadline - now()) / 2;
    json_t *status = NULL;
    for (;; usleep(PAUSE_US)) {
        client->timeout = task->deadline - 2 * task->reserve - now();
        json_t *answer =
            client_control(client, "run", &options->gpus,
                           json_pack("{ss}", "level", name_of(&level_names, (int)options->level)));
        json_decref(status);
        status = answer;
        if (options->consumer != CONSUMER_SLURM || now() + PAUSE_US > last_try ||
            !may_soon_be_probed(status, &options->gpus))
            return status;
    }
}

static struct summary summarise_node(const struct child_task *task,
                                     const struct settings *settings) {
    const struct options *options = task->options;
    const bool fresh = GIVEN(options, FRESH);
    struct client runner = client_for(options, settings), reader = runner;
    json_auto_t *status = fresh ? request_rounds(task, &runner) : NULL;
    if (!status) {
        reader.timeout = task->deadline - task->reserve - now();
        status = client_verdicts(&reader);
    }
    if (!status)
        return summarise_stored_status(task, settings, &reader);

    const struct pass_rules rules = {fresh, options->max_age, options->consumer == CONSUMER_PROLOG};
    struct summary summary = summarise(status, &options->gpus, &rules);
    const bool run_refused = *runner.error && runner.exit_status != EX_UNAVAILABLE;
    if (run_refused && strcmp(summary.reason, "incomplete") == 0)
        summary_set_unknown(&summary, "incomplete", runner.error);
    return summary;
}

static void run_child(const struct child_task *task) {
    struct settings settings;
    char error[SETTINGS_ERROR_SIZE];
    const int loaded = settings_load(&task->options->source, &settings, error);
    struct summary summary = unknown("no_daemon", "no answer in time; raise --timeout");
    send_to_parent(task, &summary);

    summary = summarise_node(task, &settings);
    if (loaded < 0)
        summary_set_unknown(&summary, "bad_settings", error);
    send_to_parent(task, &summary);
}

// A caller reads our output until every copy of it is closed, so a stuck child must not hold one.
static void detach_child(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
}

// Returns false if the time ran out first.
static bool read_summaries_until(int pipe, int64_t deadline, struct summary *latest) {
    for (;;) {
        const int64_t left = MIN(MAX(deadline - now(), 0) / MILLISECOND, INT_MAX);
        if (poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, (int)left) <= 0)
            return false;
        if (read(pipe, latest, sizeof *latest) <= 0)
            return true;
    }
}

static struct summary summarise_within_timeout(const struct options *options) {
    const int64_t for_round = options->level == LEVEL_FULL ? 2 * MINUTE : 8 * SECOND;
    const int64_t usual = GIVEN(options, FRESH) ? for_round : 2 * SECOND;
    const int64_t timeout = GIVEN(options, TIMEOUT) ? options->timeout : usual;
    struct child_task task = {
        .options = options,
        .deadline = now() + timeout - MIN(timeout / 10, 100 * MILLISECOND),
        // A fresh round needs all the time that it can get; a status needs next to none.
        .reserve = GIVEN(options, FRESH) ? MIN(timeout / 8, 400 * MILLISECOND) : timeout / 4,
    };

    int ends[2];
    const pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return unknown("incomplete", "cannot start a process; check the node's memory and limits");
    if (child == 0) {
        task.pipe = fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        detach_child();
        run_child(&task);
        _exit(EXIT_SUCCESS);
    }

    close(ends[1]);
    struct summary latest =
        unknown("bad_settings", "the settings were not read in time; check the disk they are on");
    const bool ended = read_summaries_until(ends[0], task.deadline, &latest);
    close(ends[0]);
    if (!ended)
        kill(child, SIGKILL);
    waitpid(child, NULL, ended ? 0 : WNOHANG);
    return latest;
}

static void print_summary(const struct summary *summary, const struct options *options) {
    if (GIVEN(options, JSON)) {
        json_auto_t *json = json_pack("{si ss ss ss? ss sb}", "schema", 1, "state",
                                      name_of(&verdict_state_names, (int)summary->state), "reason",
                                      summary->reason, "gpu", *summary->gpu ? summary->gpu : NULL,
                                      "message", summary->message, "simulated", summary->simulated);
        print_json(json);
        return;
    }
    char line[CHECK_LINE_SIZE];
    summary_line(summary, options->consumer, line);
    puts(line);
}

static int check(const struct options *options) {
    char error[SETTINGS_ERROR_SIZE];
    if (settings_check_overrides(&options->source, error) < 0) {
        log_error("%s", error);
        return EX_USAGE;
    }
    if (GIVEN(options, LEVEL) && !GIVEN(options, FRESH)) {
        log_error("--level is that of a fresh round, so add --fresh");
        return EX_USAGE;
    }
    const struct summary summary = summarise_within_timeout(options);
    print_summary(&summary, options);
    return summary_exit_status(&summary, options->consumer, GIVEN(options, STRICT));
}

const struct command check_command = {
    .name = "check",
    .summary = "Give the verdict as one line and an exit code, in bounded time",
    .options = {WITH(CONSUMER), WITH(FRESH), WITH(LEVEL), WITH(STRICT), WITH(MAX_AGE), WITH(GPU),
                WITH(TIMEOUT), WITH(JSON)},
    .run_without_settings = check,
};
