#include "monitor/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "monitor/evaluate.h"
#include "monitor/schedule/conclusion.h"
#include "monitor/schedule/schedule.h"
#include "monitor/workers/proc_files.h"
#include "monitor/workers/process.h"
#include "monitor/workers/program_path.h"

// A driver may still list our worker for a moment after it has exited. For this long, its pid is
// not taken for a job's.
#define PAST_WORKER_GRACE (2 * SECOND)
// How long the daemon waits for its children when it stops. It allows time to send SIGKILL to a
// worker that ignores SIGTERM.
#define STOP_TIMEOUT (2 * SECOND)

enum child_kind { CHILD_INSPECTOR, CHILD_ROUND, CHILD_EXTRA_WORKER };

// A child process, and what it is for.
struct child {
    struct supervisor *supervisor;
    struct child *next;
    struct process *process;
    enum child_kind kind;
    struct gpu *gpu;              // the GPU under test for CHILD_ROUND; otherwise NULL
    struct inspection inspection; // the results so far, for CHILD_INSPECTOR
    // A process that cannot be killed is reported as ended twice: when we give up on it, and when
    // it is gone. This is true after the first time.
    bool end_handled;
};

struct past_worker {
    int32_t pid;
    int64_t forget_at;
};

struct supervisor {
    sd_event *loop;
    struct node *node;
    void (*reviewed)(void *context);
    void *context;
    struct supervisor_hooks hooks;
    void *hook_context;
    sd_event_source *wake_up, *timer, *sigchld;
    struct child *children;
    struct past_worker past[MAX_GPUS];
    size_t past_count;
};

static struct moment now_of(const struct supervisor *supervisor) {
    return moment_now(supervisor->node->booted_at);
}

void supervisor_wake(struct supervisor *supervisor) {
    sd_event_source_set_enabled(supervisor->wake_up, SD_EVENT_ONESHOT);
}

static struct child *child_new(struct supervisor *supervisor, enum child_kind kind,
                               struct gpu *gpu) {
    struct child *child = calloc(1, sizeof *child);
    if (child) {
        *child = (struct child){
            .supervisor = supervisor, .next = supervisor->children, .kind = kind, .gpu = gpu};
        supervisor->children = child;
    }
    return child;
}

static void child_free(struct child *child) {
    struct child **link = &child->supervisor->children;
    while (*link != child)
        link = &(*link)->next;
    *link = child->next;
    process_free(child->process);
    inspection_release(&child->inspection);
    free(child);
}

static int dispatch_message(struct child *child, const struct message *message) {
    const struct supervisor *supervisor = child->supervisor;
    if (child->kind == CHILD_INSPECTOR)
        return inspection_add_message(&child->inspection, message);
    if (child->kind == CHILD_EXTRA_WORKER)
        return supervisor->hooks.extra_worker_message(supervisor->hook_context, message);
    if (message->type == MESSAGE_PROGRESS && supervisor->hooks.progress)
        return supervisor->hooks.progress(supervisor->hook_context, child->gpu, &message->progress);
    return round_add_message(&child->gpu->round, message);
}

static int64_t on_message(void *context, const struct message *message) {
    struct child *child = context;
    const struct node *node = child->supervisor->node;
    const int32_t before = child->gpu ? child->gpu->round.running : UNKNOWN;
    const int error = dispatch_message(child, message);
    if (message->type == MESSAGE_PROBE && message->probe.result == RESULT_FAIL)
        supervisor_wake(child->supervisor);
    if (error < 0 || message->type != MESSAGE_STEP)
        return error < 0 ? error : node->settings.start_timeout;

    if (node->observer.probe && child->gpu && child->gpu->round.running != before)
        node->observer.probe(node->observer.context, child->gpu, message->step.probe);
    return message->step.waiting ? node->settings.timeout : node->settings.start_timeout;
}

static void on_ended(void *context, const struct process_end *end) {
    struct child *child = context;
    struct supervisor *supervisor = child->supervisor;
    const struct moment now = now_of(supervisor);
    if (child->kind != CHILD_INSPECTOR)
        supervisor->past[supervisor->past_count++ % ARRAY_SIZE(supervisor->past)] =
            (struct past_worker){process_pid(child->process), now.steady + PAST_WORKER_GRACE};
    if (child->kind == CHILD_ROUND) {
        schedule_handle_worker_end(supervisor->node, child->gpu, end, now);
    } else if (child->kind == CHILD_EXTRA_WORKER) {
        if (!child->end_handled)
            supervisor->hooks.extra_worker_ended(supervisor->hook_context, end, now);
    } else {
        const bool is_usable = !child->end_handled && end->ending != ENDING_YIELDED;
        inspection_finish(&child->inspection, end);
        schedule_handle_inspection(supervisor->node, child->inspection.platform,
                                   is_usable ? &child->inspection : NULL, end->stuck, now);
        if (is_usable && supervisor->hooks.inspected)
            supervisor->hooks.inspected(supervisor->hook_context, &child->inspection, now);
    }
    child->end_handled = true;
    if (!end->stuck)
        child_free(child);
    supervisor_wake(supervisor);
}

// Starts the program at `path` with `request` as its argument. On success the new child is the
// first of `supervisor->children`.
static int start_child(struct supervisor *supervisor, enum child_kind kind, struct gpu *gpu,
                       const char *path, const void *request) {
    const struct record *record =
        kind == CHILD_INSPECTOR ? &inspect_request_record : &probe_request_record;
    CLEANUP(freep) char *argument = request_format(record, request);
    struct child *child = argument ? child_new(supervisor, kind, gpu) : NULL;
    if (!child)
        return -ENOMEM;
    const struct process_handlers handlers = {on_message, on_ended, child};
    const struct program program = {path, argument,
                                    .timeout = supervisor->node->settings.start_timeout};
    const int error = process_start(supervisor->loop, &program, &handlers, &child->process);
    if (error < 0)
        child_free(child);
    return error;
}

static int find_worker_program(enum platform platform, char path[PATH_MAX]) {
    char name[32];
    TEXT_FORMAT(name, "gpuvet-worker-%s", name_of(&platform_names, (int)platform));
    return worker_program_path(name, path);
}

static bool start_worker(struct supervisor *supervisor, struct gpu *gpu) {
    const struct node *node = supervisor->node;
    const char *platform = name_of(&platform_names, (int)gpu->identity.platform);
    char path[PATH_MAX];
    if (find_worker_program(gpu->identity.platform, path) < 0) {
        round_set_ending(&gpu->round, ENDING_UNSUPPORTED,
                         "this gpuvet has no %s worker; install its package, or rebuild with the "
                         "vendor's toolchain in place (%s is not there)",
                         platform, path);
        return false;
    }

    const struct round_plan *plan = &gpu->round.plan;
    struct probe_request request = {
        .gpu = gpu->identity,
        .level = plan->level,
        .seed = plan->seed,
        .probes = plan->probes,
        .beside_job = plan->beside_job,
        .hive_busy = plan->hive_busy,
    };
    TEXT_SET(request.sim_node, node->settings.sim_node);
    int error = 0;
    if (supervisor->hooks.prepare_request)
        error = supervisor->hooks.prepare_request(supervisor->hook_context, gpu, &request,
                                                  now_of(supervisor));
    if (error >= 0)
        error = start_child(supervisor, CHILD_ROUND, gpu, path, &request);
    if (error < 0) {
        round_set_ending(&gpu->round, ENDING_HOST_ERROR, "cannot start a worker: %s",
                         strerror(-error));
        return false;
    }
    const int32_t pid = process_pid(supervisor->children->process);
    gpu->worker = (struct worker){.pid = pid,
                                  .start_time = process_start_time(pid),
                                  .advisory = !(plan->probes & ~plan->advisory)};
    return true;
}

static void start_extra_worker_if_asked(struct supervisor *supervisor, struct moment now) {
    struct probe_request request = {.peer_count = 0};
    if (!supervisor->hooks.advance(supervisor->hook_context, &request, now))
        return;
    TEXT_SET(request.sim_node, supervisor->node->settings.sim_node);
    char path[PATH_MAX];
    int error = find_worker_program(request.gpu.platform, path);
    if (error >= 0)
        error = start_child(supervisor, CHILD_EXTRA_WORKER, NULL, path, &request);
    if (error >= 0)
        return;
    const struct process_end end = process_end_by_exit(EXIT_FAILURE, strerror(-error));
    supervisor->hooks.extra_worker_ended(supervisor->hook_context, &end, now);
}

static void list_own_workers(const struct supervisor *supervisor, struct inspect_request *request,
                             struct moment now) {
    for (size_t i = 0; i < ARRAY_SIZE(supervisor->past); i++)
        if (supervisor->past[i].forget_at > now.steady)
            request->own_workers[request->own_worker_count++].pid = supervisor->past[i].pid;
    for (const struct child *child = supervisor->children; child; child = child->next)
        if (child->kind != CHILD_INSPECTOR && request->own_worker_count < MAX_OWN_WORKERS)
            request->own_workers[request->own_worker_count++].pid = process_pid(child->process);
}

static void start_inspector(struct supervisor *supervisor, enum platform platform,
                            struct moment now) {
    struct inspect_request request = {.platform = platform};
    TEXT_SET(request.sysfs, supervisor->node->settings.sysfs);
    TEXT_SET(request.sim_node, supervisor->node->settings.sim_node);
    const struct ignored_processes *ignored = &supervisor->node->settings.ignore_processes;
    memcpy(request.ignored_processes, ignored->list, sizeof request.ignored_processes);
    request.ignored_process_count = ignored->count;
    request.thorough = supervisor->node->drivers[platform].thorough;
    list_own_workers(supervisor, &request, now);

    char path[PATH_MAX];
    struct inspection inspection = {.platform = platform};
    int error = worker_program_path("gpuvet-inspector", path);
    if (error >= 0)
        error = start_child(supervisor, CHILD_INSPECTOR, NULL, path, &request);
    if (error >= 0) {
        supervisor->children->inspection = inspection;
        return;
    }
    inspection_fail(&inspection, "cannot start %s: %s%s", path, strerror(-error),
                    error == -ENOENT ? "; reinstall gpuvet" : "");
    schedule_handle_inspection(supervisor->node, platform, &inspection, false, now);
    schedule_advance(supervisor->node, now);
}

static bool child_should_stop(const struct child *child) {
    const struct supervisor *supervisor = child->supervisor;
    const struct node *node = supervisor->node;
    if (child->kind == CHILD_ROUND ? schedule_wants_round_stopped(node, child->gpu)
                                   : node->pause.active || node->stopping)
        return true;
    return child->kind != CHILD_INSPECTOR && supervisor->hooks.should_stop &&
           supervisor->hooks.should_stop(supervisor->hook_context, child->gpu);
}

// Stops and starts processes as the schedule asks, updates the verdicts, and sets the next wake-up.
static int review(sd_event_source *source, void *context) {
    (void)source;
    struct supervisor *supervisor = context;
    struct node *node = supervisor->node;
    const struct moment now = now_of(supervisor);
    schedule_advance(node, now);
    for (struct child *child = supervisor->children; child; child = child->next)
        if (child_should_stop(child))
            process_cancel(child->process, node->settings.start_timeout);
    for (struct gpu *gpu; (gpu = schedule_next_round(node, now));)
        if (!start_worker(supervisor, gpu))
            gpu_end_round(node, gpu, now);
    if (supervisor->hooks.advance)
        start_extra_worker_if_asked(supervisor, now);
    for (enum platform next; (next = schedule_next_inspection(node, now)) != PLATFORM_COUNT;)
        start_inspector(supervisor, next, now);
    evaluate_node(node, now);

    const int64_t wake = schedule_next_wake(node, now);
    sd_event_source_set_time(supervisor->timer, (uint64_t)(wake - node->booted_at));
    sd_event_source_set_enabled(supervisor->timer, wake == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
    supervisor->reviewed(supervisor->context);
    if (node->stopping && !supervisor->children)
        sd_event_exit(supervisor->loop, 0);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t at, void *context) {
    (void)at;
    return review(source, context);
}

// Reaps the children that have ended. sd_event_add_child is not used, because it would loop at full
// speed on a dead worker that a debugger still holds.
static int on_sigchld(sd_event_source *source, const struct signalfd_siginfo *info, void *context) {
    (void)source, (void)info;
    struct supervisor *supervisor = context;
    for (struct child *child = supervisor->children, *next; child; child = next) {
        next = child->next;
        process_reap(child->process);
    }
    if (supervisor->hooks.reap)
        supervisor->hooks.reap(supervisor->hook_context);
    return 0;
}

static int adopt_worker(struct supervisor *supervisor, struct gpu *gpu) {
    struct child *child = child_new(supervisor, CHILD_ROUND, gpu);
    if (!child)
        return -ENOMEM;
    const struct process_handlers handlers = {on_message, on_ended, child};
    const int error = process_adopt(supervisor->loop, gpu->worker.pid, gpu->worker.start_time,
                                    &handlers, &child->process);
    if (error < 0) {
        child_free(child);
        gpu->worker = (struct worker){.pid = UNKNOWN};
    }
    return error == -ESRCH ? 0 : error;
}

int supervisor_new(sd_event *loop, struct node *node, void (*reviewed)(void *context),
                   void *context, struct supervisor **supervisor) {
    CLEANUP(supervisor_freep) struct supervisor *made = calloc(1, sizeof *made);
    if (!made)
        return -ENOMEM;
    *made =
        (struct supervisor){.loop = loop, .node = node, .reviewed = reviewed, .context = context};

    // If we inherited SIGCHLD as ignored, waitid would never report a child's exit.
    signal(SIGCHLD, SIG_DFL);
    int error = sd_event_add_signal(loop, &made->sigchld, SIGCHLD, on_sigchld, made);
    if (error >= 0)
        error = sd_event_add_time(loop, &made->timer, CLOCK_MONOTONIC, UINT64_MAX, MILLISECOND,
                                  on_timer, made);
    if (error >= 0)
        error = sd_event_add_defer(loop, &made->wake_up, review, made);
    if (error >= 0)
        error = sd_event_source_set_priority(made->wake_up, SD_EVENT_PRIORITY_IMPORTANT);
    FOR_EACH_GPU (gpu, node)
        if (error >= 0 && gpu_has_worker(gpu))
            error = adopt_worker(made, gpu);
    if (error < 0)
        return error;
    *supervisor = TAKE(made);
    return 0;
}

void supervisor_set_hooks(struct supervisor *supervisor, const struct supervisor_hooks *hooks,
                          void *context) {
    supervisor->hooks = *hooks;
    supervisor->hook_context = context;
}

void supervisor_free(struct supervisor *supervisor) {
    if (!supervisor)
        return;
    for (struct child *child = supervisor->children, *next; child; child = next) {
        next = child->next;
        child_free(child);
    }
    sd_event_source_disable_unref(supervisor->wake_up);
    sd_event_source_disable_unref(supervisor->timer);
    sd_event_source_disable_unref(supervisor->sigchld);
    free(supervisor);
}

void supervisor_stop(struct supervisor *supervisor) {
    supervisor->node->stopping = true;
    supervisor_wake(supervisor);
    // Exit after STOP_TIMEOUT at the latest: in sd-event, a timer without a handler ends the loop.
    if (sd_event_add_time_relative(supervisor->loop, NULL, CLOCK_MONOTONIC, STOP_TIMEOUT, 0, NULL,
                                   NULL) < 0)
        sd_event_exit(supervisor->loop, 0);
}

int32_t supervisor_any_child_pid(const struct supervisor *supervisor) {
    return supervisor->children ? process_pid(supervisor->children->process) : UNKNOWN;
}
