#include "daemon/control.h"

#include <string.h>

#include "common/log.h"
#include "daemon/recorder.h"
#include "monitor/evaluate.h"
#include "monitor/json_build.h"
#include "monitor/schedule/commands.h"
#include "monitor/schedule/schedule.h"
#include "monitor/schedule/skip_reasons.h"
#include "monitor/status.h"

// How long a command waits for workers. It must be well under the 10 s that a Slurm prolog may
// take.
#define WORKER_TIMEOUT (5 * SECOND)
#define INSPECTION_TIMEOUT (2 * SECOND)

enum {
    // Only `run` commands are limited, because all others end within seconds.
    MAX_WAITING_RUNS = 192,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_UNAVAILABLE = 503,
    HTTP_NOT_STORED = 507,
};

struct pending_command {
    struct pending_command *next;
    struct control control;
    struct http_request *request;
    int64_t since;   // when the command arrived or, once it is applied, when it was applied
    int64_t wake_at; // when the command's present wait times out
    bool applied;
    // True if the command was to reserve GPUs for a job, and could not reserve one of them.
    bool is_partial;
    // True if the command reserves GPUs for a job that has since released all of its GPUs.
    bool is_overtaken;
    // The first value of the node's revision counter whose state includes the command's effect.
    int64_t revision;
    // The request number of the test rounds or the inspection that the command waits for.
    int64_t ticket;
    char recorded[MESSAGE_SIZE]; // what a `record` counted as
};

// Adds the command to the history of each GPU that it affects.
static void command_record(struct daemon *daemon, const struct control *control,
                           enum event_kind kind, const char *message) {
    FOR_EACH_GPU (gpu, daemon->node) {
        if (!card_is_selected(daemon->node, &control->gpus, gpu) ||
            ((control->command == CONTROL_HOLD || control->command == CONTROL_RELEASE) &&
             !holds_have(&gpu->schedule.holds, control->owner)))
            continue;
        recorder_add_command(daemon, gpu, kind, message);
        if (control->command == CONTROL_CLEAR)
            log_info("%s is cleared: %s", gpu->identity.id, message);
    }
}

static void apply_pause_or_resume(struct daemon *daemon, const struct control *control,
                                  const char *reason) {
    if (control->command == CONTROL_PAUSE) {
        log_info("probing is paused: %s", reason);
        recorder_add_command(daemon, NULL, EVENT_PAUSE, reason);
        node_pause(daemon->node, control->duration, control->reason, daemon_now(daemon));
    } else if (daemon->node->pause.active) {
        log_info("probing resumes");
        recorder_add_command(daemon, NULL, EVENT_RESUME, "probing resumes");
        schedule_resume(daemon->node, daemon_now(daemon));
    }
}

static void apply_clear(struct daemon *daemon, const struct control *control, const char *reason) {
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "%s%s", control->force ? "with --force, which waives the retest: " : "",
                reason);
    command_record(daemon, control, EVENT_CLEAR, message);
    node_clear(daemon->node, &control->gpus, control->force, daemon_now(daemon));
}

static void apply_record(struct daemon *daemon, const struct control *control,
                         char message[MESSAGE_SIZE]) {
    struct gpu *gpu = records_find_gpu(daemon->node, &control->gpus, &control->work);
    records_apply(daemon->node, gpu, &control->work, daemon_now(daemon), message);
    recorder_add_command(daemon, gpu, *control->work.failure.message ? EVENT_FAIL : EVENT_BURN,
                         message);
    log_info("%s is recorded: %s", gpu->identity.id, message);
}

// Carries out the command. Returns false if it was a hold (a job's reservation of GPUs) and one GPU
// could not be reserved, because it has too many reservations already.
static bool command_apply(struct daemon *daemon, struct pending_command *command) {
    const struct control *control = &command->control;
    struct node *node = daemon->node;
    const struct moment now = daemon_now(daemon);
    const char *reason = *control->reason ? control->reason : "no reason was given";
    bool is_whole = true;
    switch (control->command) {
    case CONTROL_RUN:
        command->ticket = node_request_rounds(node, &control->gpus, control->level, now);
        break;
    case CONTROL_HOLD:
        is_whole = node_hold(node, &control->gpus, control->owner, now) == 0;
        command_record(daemon, control, EVENT_HOLD, control->owner);
        break;
    case CONTROL_RELEASE:
        command_record(daemon, control, EVENT_RELEASE, control->owner);
        node_release(node, &control->gpus, control->owner);
        break;
    case CONTROL_PAUSE:
    case CONTROL_RESUME:
        apply_pause_or_resume(daemon, control, reason);
        break;
    case CONTROL_CLEAR:
        apply_clear(daemon, control, reason);
        break;
    case CONTROL_FAIL:
        command_record(daemon, control, EVENT_FAIL, reason);
        node_fail(node, &control->gpus, reason, now);
        break;
    case CONTROL_RECORD:
        apply_record(daemon, control, command->recorded);
        break;
    }
    return is_whole;
}

// Returns whether the command has waited for less than `timeout`, and sets its wake-up time to the
// end of that timeout.
static bool command_may_wait(const struct daemon *daemon, struct pending_command *command,
                             int64_t timeout) {
    command->wake_at = time_after(command->since, timeout);
    return daemon_now(daemon).steady < command->wake_at;
}

// Whether the command must wait because the daemon has only just started and knows no GPU yet.
static bool must_wait_for_gpus(const struct node *node, const struct control *control) {
    return control->command != CONTROL_PAUSE && control->command != CONTROL_RESUME &&
           node->gpu_count == 0 && !node->pause.active && !node_is_inspected(node);
}

static bool names_unseen_slot(const struct node *node, const struct control *control,
                              bool only_since_start) {
    FOR_EACH_GPU (gpu, node)
        if (gpu_is_named_by_unseen_slot(&control->gpus, gpu) &&
            !(only_since_start && gpu->presence.inspected))
            return true;
    return false;
}

// Whether the driver must first be asked which card is at which address. `clear` avoids this where
// it can, because it would also dismiss any new problem that the driver then reports.
static bool needs_inspection(const struct node *node, const struct control *control) {
    if (control->command == CONTROL_RECORD)
        return !records_find_gpu(node, &control->gpus, &control->work);
    return control->command == CONTROL_FAIL ||
           (control->command == CONTROL_CLEAR && names_unseen_slot(node, control, false));
}

// Checks that the command's GPU names identify known cards. Returns 0 if so. Otherwise fills
// `error` and returns the HTTP status with which to refuse the command.
static int check_cards(struct daemon *daemon, const struct control *control,
                       char error[MESSAGE_SIZE]) {
    struct node *node = daemon->node;
    if (control->command == CONTROL_RECORD) {
        const struct gpu *gpu =
            records_find_gpu(node, &control->gpus, &control->work)
                ?: records_add_unseen_gpu(node, &control->work, daemon_now(daemon));
        if (gpu && (gpu->presence.retired || gpu_is_watched(node, gpu)))
            return 0;
        // The result to be recorded is for a card that this daemon does not monitor. The client may
        // have run on the simulator, or with other settings.
        if (node_check_names(node, &control->gpus, false, error) == 0)
            text_format(error, MESSAGE_SIZE, "the card at that address is not %s",
                        control->work.gpu.uuid);
        return HTTP_NOT_FOUND;
    }
    // A job scheduler names all of a job's GPUs, so its commands may name those in gpus.exclude.
    const bool allow_excluded =
        control->command != CONTROL_CLEAR && control->command != CONTROL_FAIL;
    if (node_check_names(node, &control->gpus, allow_excluded, error) < 0)
        return HTTP_NOT_FOUND;
    if (control->command != CONTROL_CLEAR || !node->pause.active ||
        !names_unseen_slot(node, control, true))
        return 0;
    text_format(error, MESSAGE_SIZE,
                "the daemon started during the pause, so it does not know which card is there; "
                "name the card by its UUID, or run `gpuvet resume` first");
    return HTTP_CONFLICT;
}

// Applies the command, unless it must wait or is refused. Returns true only if the command was
// refused, in which case the error reply has been sent.
static bool command_try_apply(struct daemon *daemon, struct pending_command *command) {
    const struct control *control = &command->control;
    if (node_awaits_inspection(daemon->node, command->ticket) &&
        command_may_wait(daemon, command, INSPECTION_TIMEOUT))
        return false;

    const bool needs_no_gpus = control->gpus.count == 0 && (control->command == CONTROL_HOLD ||
                                                            control->command == CONTROL_RELEASE);
    char error[MESSAGE_SIZE];
    int refusal = 0;
    if (must_wait_for_gpus(daemon->node, control) && !needs_no_gpus) {
        if (!command->is_overtaken && command_may_wait(daemon, command, WORKER_TIMEOUT))
            return false;
        http_reply_error(command->request, HTTP_UNAVAILABLE,
                         "the daemon is still looking for GPUs; try again");
    } else if ((refusal = check_cards(daemon, control, error))) {
        http_reply_error(command->request, (unsigned)refusal, "%s", error);
    } else if (node_has_verdict_pending(daemon->node, &control->gpus, command->since) &&
               command_may_wait(daemon, command, control->wait)) {
        return false;
    } else {
        command->is_partial = !command_apply(daemon, command);
        command->applied = true;
        command->since = daemon_now(daemon).steady;
        command->revision = daemon->node->revision + 1;
        supervisor_wake(daemon->supervisor);
        return false;
    }
    return true;
}

// Returns the pid of a worker process that must exit before we confirm a pause or a hold (a job's
// reservation of GPUs). Returns UNKNOWN if there is none.
static int32_t find_blocking_worker(const struct daemon *daemon, const struct control *control) {
    const struct node *node = daemon->node;
    if (control->command == CONTROL_PAUSE && node->pause.active)
        return supervisor_any_child_pid(daemon->supervisor);
    FOR_EACH_GPU (gpu, node) {
        const bool is_stopped =
            gpu->schedule.phase == PHASE_PROBING && schedule_wants_round_stopped(node, gpu);
        const bool is_blocking = gpu_matches_names(&control->gpus, gpu)
                                     ? is_stopped || gpu->schedule.phase != PHASE_PROBING
                                     : is_stopped && node->settings.when_busy == WHEN_BUSY_SKIP_ALL;
        if (control->command == CONTROL_HOLD && gpu_has_worker(gpu) && is_blocking)
            return gpu->worker.pid;
    }
    return UNKNOWN;
}

// Whether a job's reservation of GPUs must wait for an inspection. After a worker fails, an
// inspection looks for the cause. If the new job had started by then, it could be blamed wrongly.
static bool hold_must_wait_for_inspection(const struct node *node, const struct control *control) {
    FOR_EACH_GPU (gpu, node)
        if (gpu_matches_names(&control->gpus, gpu) && gpu->schedule.phase == PHASE_DIAGNOSING)
            return true;
    return must_wait_for_gpus(node, control);
}

static void reply_worker_stuck(const struct daemon *daemon, const struct pending_command *command,
                               int32_t pid) {
    const char *place = "the driver";
    FOR_EACH_GPU (gpu, daemon->node)
        if (gpu->worker.pid == pid)
            place = gpu->identity.id;
    http_reply_error(command->request, HTTP_CONFLICT,
                     "the %s is in force, but our worker on %s, process %d, will not end; the node "
                     "may need a reboot",
                     command->control.command == CONTROL_HOLD ? "hold" : "pause", place, pid);
}

// Replies once the applied command has taken effect: its rounds have run or its change is on disk,
// and no worker is in its way. Returns true if it replied.
static bool command_try_reply(struct daemon *daemon, struct pending_command *command) {
    const struct node *node = daemon->node;
    const struct control *control = &command->control;
    const bool is_run = control->command == CONTROL_RUN, is_hold = control->command == CONTROL_HOLD;
    const bool is_failure = control->command == CONTROL_FAIL || control->command == CONTROL_RECORD;
    if (node->revision < command->revision || evaluate_awaits_disk(node))
        return false;
    if (is_run ? !node_request_is_complete(node, &control->gpus, command->ticket, control->level)
               : store_saved_revision(daemon->store) < command->revision &&
                     command_may_wait(daemon, command, is_failure ? WORKER_TIMEOUT : SAVE_TIMEOUT))
        return false;

    const int32_t pid = find_blocking_worker(daemon, control);
    if ((pid != UNKNOWN || (is_hold && hold_must_wait_for_inspection(node, control))) &&
        command_may_wait(daemon, command, WORKER_TIMEOUT))
        return false;
    const char *unsaved = is_run ? NULL : store_explain_unsaved(daemon->store, command->revision);
    if (pid != UNKNOWN)
        reply_worker_stuck(daemon, command, pid);
    else if (unsaved && is_failure)
        http_reply_error(command->request, HTTP_NOT_STORED, "it is in force, but is not stored: %s",
                         unsaved);
    else if (command->is_partial)
        http_reply_error(command->request, HTTP_CONFLICT,
                         "a GPU can have at most %d owners; release some. Any other GPUs are held",
                         MAX_HOLDS);
    else if (is_hold && node->gpu_count == 0)
        http_reply_error(command->request, HTTP_CONFLICT,
                         "the daemon knows no GPU, so nothing is held yet; any that appears will "
                         "be, until `gpuvet release`");
    else
        http_reply_json(
            command->request,
            json_merged(status_for_ticket(node, is_run ? &control->gpus : NULL, command->ticket,
                                          control->level, daemon_now(daemon)),
                        json_pack("{ss* ss*}", "not_stored", unsaved, "recorded",
                                  unless_empty(command->recorded))));
    return true;
}

void control_advance(struct daemon *daemon) {
    int64_t wake_at = NEVER;
    for (struct pending_command **link = &daemon->commands; *link;) {
        struct pending_command *command = *link;
        command->wake_at = NEVER;
        if (command->applied ? command_try_reply(daemon, command)
                             : command_try_apply(daemon, command)) {
            *link = command->next;
            free(command);
        } else {
            wake_at = min64(wake_at, command->wake_at);
            link = &command->next;
        }
    }
    sd_event_source_set_time(daemon->command_timer, (uint64_t)(wake_at - daemon->node->booted_at));
    sd_event_source_set_enabled(daemon->command_timer,
                                wake_at == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source, uint64_t at, void *context) {
    (void)source, (void)at;
    supervisor_wake(((struct daemon *)context)->supervisor);
    return 0;
}

int control_start(struct daemon *daemon) {
    return sd_event_add_time(daemon->loop, &daemon->command_timer, CLOCK_MONOTONIC, UINT64_MAX,
                             MILLISECOND, on_timer, daemon);
}

void control_enqueue(struct daemon *daemon, const struct control *control,
                     struct http_request *request) {
    struct pending_command **link = &daemon->commands;
    int runs = 0;
    for (; *link; link = &(*link)->next) {
        struct control *before = &(*link)->control;
        runs += before->command == CONTROL_RUN;
        // If this command releases a job's GPUs, that job's earlier command to reserve them must
        // stop waiting. Were it applied after the release, the GPUs would stay reserved for ever.
        if (control->command == CONTROL_RELEASE && strcmp(before->owner, control->owner) == 0) {
            before->wait = 0;
            (*link)->is_overtaken |= control->gpus.count == 0;
        }
    }
    const bool has_room = control->command != CONTROL_RUN || runs < MAX_WAITING_RUNS;
    struct pending_command *command =
        has_room && !daemon->node->stopping ? malloc(sizeof *command) : NULL;
    if (!command) {
        http_reply_error(request, HTTP_UNAVAILABLE,
                         "the daemon is stopping, or has too many commands waiting; try again");
        return;
    }
    const struct moment now = daemon_now(daemon);
    *command =
        (struct pending_command){.control = *control, .request = request, .since = now.steady};
    *link = command;
    if (needs_inspection(daemon->node, control))
        command->ticket = node_request_inspection(daemon->node);
    if (control->wait > 0)
        node_request_pending_retries(daemon->node, &control->gpus, now);
    supervisor_wake(daemon->supervisor);
}

void control_refuse_all(struct daemon *daemon) {
    while (daemon->commands) {
        struct pending_command *command = daemon->commands;
        daemon->commands = command->next;
        http_reply_error(command->request, HTTP_UNAVAILABLE, "the daemon is stopping");
        free(command);
    }
}
