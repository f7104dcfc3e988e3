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
    char *waiting[MAX_WAITING_CHANGES]; // a ring of lines of JSON
    size_t taken, added;
    size_t lost; // since a run last succeeded with nothing waiting
    bool unfit;  // the settings name no program that can be run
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
    const size_t unheard = hook->added - hook->taken + (hook->process != NULL);
    if (unheard > 0)
        log_warning("stopping before daemon.on_change has dealt with %zu changes", unheard);
    process_free(hook->process);
    while (hook->taken < hook->added)
        free(hook->waiting[hook->taken++ % MAX_WAITING_CHANGES]);
    free(hook);
}

static void set_problem(struct hook *hook, const char *text) {
    char *problem = hook->node->problems[PROBLEM_HOOK];
    if (*text && strcmp(problem, text) != 0)
        log_warning("%s", text);
    text_format(problem, HOOK_PROBLEM_SIZE, "%s", text);
}

static void report(struct hook *hook, const char *trouble) {
    char text[HOOK_PROBLEM_SIZE];
    TEXT_FORMAT(text, "daemon.on_change, %.200s, %s", hook->node->settings.on_change, trouble);
    set_problem(hook, text);
}

bool hook_find_fault(const struct settings *settings, char fault[HOOK_PROBLEM_SIZE]) {
    const char *path = settings->on_change;
    struct stat status;
    int error = 0;
    if (*path && (stat(path, &status) < 0 || access(path, X_OK) < 0))
        error = errno;
    else if (*path && S_ISDIR(status.st_mode))
        error = EISDIR;
    *fault = '\0';
    if (error)
        text_format(fault, HOOK_PROBLEM_SIZE, "daemon.on_change, %.200s, cannot be run: %s%s", path,
                    strerror(error),
                    strchr(path, ' ') ? "; it takes no arguments, so put them in a script" : "");
    return error;
}

void hook_take_settings(struct hook *hook) {
    char fault[HOOK_PROBLEM_SIZE];
    const bool was_unfit = hook->unfit;
    hook->unfit = hook_find_fault(&hook->node->settings, fault);
    if (hook->unfit || was_unfit)
        set_problem(hook, fault);
}

static char *describe(const struct node *node, const struct gpu *gpu,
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
    char *line = has_room ? describe(hook->node, gpu, finding) : NULL;
    if (line)
        hook->waiting[hook->added++ % MAX_WAITING_CHANGES] = line;
    else if (hook->lost++ == 0)
        report(hook, "is too far behind, and misses changes");
}

static void on_ended(void *context, const struct process_end *end) {
    struct hook *hook = context;
    if (end->stuck || end->ending != ENDING_DONE) {
        report(hook,
               end->stuck ? "cannot be killed, and keeps later changes waiting" : end->message);
    } else if (hook->taken == hook->added) {
        set_problem(hook, "");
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
        set_problem(hook, "");
    while (!hook->process && hook->taken < hook->added) {
        CLEANUP(freep) char *line = hook->waiting[hook->taken++ % MAX_WAITING_CHANGES];
        const struct program program = {settings->on_change, NULL, line,
                                        settings->on_change_timeout};
        const struct process_handlers handlers = {.ended = on_ended, .context = hook};
        if (*program.path && process_start(hook->loop, &program, &handlers, &hook->process) < 0)
            report(hook, "could not be started; check the node's memory and limits");
    }
}
