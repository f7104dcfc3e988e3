#include "daemon/hook.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "monitor/status.h"
#include "monitor/workers/process.h"

enum { MAX_WAITING_CHANGES = 1024 };

struct hook {
    sd_event *loop;
    struct node *node;
    void (*wake)(void *context);
    void *context;
    struct process *process;
    char *waiting[MAX_WAITING_CHANGES]; // a ring buffer of JSON lines
    size_t taken, added;
    size_t lost; // changes dropped since the hook last caught up
    bool program_is_invalid;
};

struct hook *hook_new(sd_event *loop, struct node *node, void (*wake)(void *context),
                      void *context) {
    struct hook *hook = malloc(sizeof *hook);
    if (hook)
        *hook = (struct hook){.loop = loop, .node = node, .wake = wake, .context = context};
    return hook;
}

void hook_free(struct hook *hook) {
    if (!hook)
        return;
    const size_t undelivered = hook->added - hook->taken + (hook->process != NULL);
    if (undelivered > 0)
        log_warning("stopping before daemon.on_change has dealt with %zu changes", undelivered);
    process_free(hook->process);
    while (hook->taken < hook->added)
        free(hook->waiting[hook->taken++ % MAX_WAITING_CHANGES]);
    free(hook);
}

static void hook_set_problem(struct hook *hook, const char *text) {
    char *problem = hook->node->problems[PROBLEM_HOOK];
    if (*text && strcmp(problem, text) != 0)
        log_warning("%s", text);
    text_format(problem, HOOK_PROBLEM_SIZE, "%s", text);
}

static void hook_report_error(struct hook *hook, const char *what_happened) {
    char text[HOOK_PROBLEM_SIZE];
    TEXT_FORMAT(text, "daemon.on_change, %.200s, %s", hook->node->settings.on_change,
                what_happened);
    hook_set_problem(hook, text);
}

int hook_check_program(const struct settings *settings, char message[HOOK_PROBLEM_SIZE]) {
    const char *path = settings->on_change;
    struct stat status;
    int error = 0;
    if (*path && (stat(path, &status) < 0 || access(path, X_OK) < 0))
        error = errno;
    else if (*path && S_ISDIR(status.st_mode))
        error = EISDIR;
    *message = '\0';
    if (error)
        text_format(message, HOOK_PROBLEM_SIZE, "daemon.on_change, %.200s, cannot be run: %s%s",
                    path, strerror(error),
                    strchr(path, ' ') ? "; it takes no arguments, so put them in a script" : "");
    return -error;
}

void hook_apply_settings(struct hook *hook) {
    char message[HOOK_PROBLEM_SIZE];
    const bool was_invalid = hook->program_is_invalid;
    hook->program_is_invalid = hook_check_program(&hook->node->settings, message) < 0;
    if (hook->program_is_invalid || was_invalid)
        hook_set_problem(hook, message);
}

// The line of JSON that the hook reads on its standard input.
static char *change_format(const struct node *node, const struct gpu *gpu,
                           const struct finding *finding) {
    char host[sizeof node->settings.node_name];
    TEXT_SET(host, node->settings.node_name);
    // clang-format off
    json_auto_t *change = json_pack("{ss ss? so ss? ss? ss ss so sb}",
        "event", finding->open ? "opened" : "closed",
        "gpu", gpu ? gpu->identity.id : NULL,
        "finding", finding_to_json(node, gpu, finding),
        "closed_by", finding->open ? NULL : name_of(&close_reason_names, (int)finding->close_reason),
        "uuid", gpu && *gpu->identity.uuid ? gpu->identity.uuid : NULL,
        "state", name_of(&verdict_state_names, (int)reason_state(node->verdict.reason)),
        "host", host,
        "time", time_to_json(moment_now(0).wall),
        "simulated", node->settings.platforms[PLATFORM_SIM]);
    // clang-format on
    CLEANUP(freep) char *text = json_dumps(change, JSON_COMPACT);
    char *line = NULL;
    return !text || asprintf(&line, "%s\n", text) < 0 ? NULL : line;
}

void hook_add(struct hook *hook, const struct gpu *gpu, const struct finding *finding) {
    if (!*hook->node->settings.on_change)
        return;
    const bool has_room = hook->added - hook->taken < MAX_WAITING_CHANGES;
    char *line = has_room ? change_format(hook->node, gpu, finding) : NULL;
    if (line)
        hook->waiting[hook->added++ % MAX_WAITING_CHANGES] = line;
    else if (hook->lost++ == 0)
        hook_report_error(hook, "is too far behind, and misses changes");
}

static void on_ended(void *context, const struct process_end *end) {
    struct hook *hook = context;
    if (end->stuck || end->ending != ENDING_DONE) {
        hook_report_error(hook, end->stuck ? "cannot be killed, and keeps later changes waiting"
                                           : end->message);
    } else if (hook->taken == hook->added) {
        hook_set_problem(hook, "");
        hook->lost = 0;
    }
    if (!end->stuck)
        process_free(TAKE(hook->process));
    hook->wake(hook->context);
}

void hook_advance(struct hook *hook) {
    const struct settings *settings = &hook->node->settings;
    if (hook->process)
        process_reap(hook->process);
    if (!*settings->on_change)
        hook_set_problem(hook, "");
    while (!hook->process && hook->taken < hook->added) {
        CLEANUP(freep) char *line = hook->waiting[hook->taken++ % MAX_WAITING_CHANGES];
        const struct program program = {settings->on_change, NULL, line,
                                        settings->on_change_timeout};
        const struct process_handlers handlers = {.ended = on_ended, .context = hook};
        if (*program.path && process_start(hook->loop, &program, &handlers, &hook->process) < 0)
            hook_report_error(hook, "could not be started; check the node's memory and limits");
    }
}
