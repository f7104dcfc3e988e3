#include "daemon/hook.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/json.h"
#include "common/log.h"
#include "monitor/workers/process.h"

struct hook {
    sd_event *loop;
    struct node *node;
    void (*wake)(void *context);
    void *context;
    struct process *process;
    int64_t change_id; // the id of the change that `process` was started for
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
    const int32_t left = change_log_count_undelivered(&hook->node->changes, FOLLOWER_HOOK);
    if (left > 0)
        log_warning("stopping before daemon.on_change has dealt with %d changes, which it gets "
                    "after the next start",
                    left);
    process_free(hook->process);
    free(hook);
}

static void hook_set_problem(struct hook *hook, const char *text) {
    char *problem = hook->node->problems[PROBLEM_HOOK];
    if (strcmp(problem, text) == 0)
        return;
    if (*text)
        log_warning("%s", text);
    text_format(problem, HOOK_PROBLEM_SIZE, "%s", text);
    hook->wake(hook->context);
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

// Formats the change as the line of JSON that the daemon.on_change program reads on its standard
// input.
static char *change_format(const struct settings *settings, const struct logged_change *change) {
    char host[sizeof settings->node_name];
    TEXT_SET(host, settings->node_name);
    json_auto_t *logged = json_loads(change->text, 0, NULL);
    // Add new keys at the end, because users' scripts may match this JSON as plain text.
    // clang-format off
#define COPY(key) key, json_object_get(logged, key)
    json_auto_t *json = json_pack("{sO? sO? sO? sO? sO? sO? ss so sb sO? sO?}",
        COPY("event"), COPY("gpu"), COPY("finding"), COPY("closed_by"), COPY("uuid"), COPY("state"),
        "host", host,
        "time", time_to_json(count_at(logged, "wall")),
        "simulated", settings->platforms[PLATFORM_SIM],
        COPY("id"), COPY("holds"));
    // clang-format on
    CLEANUP(freep) char *text = json_dumps(json, JSON_COMPACT);
    char *line = NULL;
    return !text || asprintf(&line, "%s\n", text) < 0 ? NULL : line;
}

void hook_report_lost_changes(struct hook *hook) {
    hook_report_error(hook, "is too far behind, and misses changes");
}

// Handles the end of the daemon.on_change program. Waking the daemon re-evaluates every GPU, which
// is slow, so after a successful run that is put off until no more changes are waiting.
static void on_ended(void *context, const struct process_end *end) {
    struct hook *hook = context;
    struct change_log *changes = &hook->node->changes;
    change_log_mark_delivered(changes, FOLLOWER_HOOK, hook->change_id);
    const bool has_caught_up = !change_log_next(changes, FOLLOWER_HOOK, 0);
    if (end->stuck || end->ending != ENDING_DONE)
        hook_report_error(hook, end->stuck ? "cannot be killed, and keeps later changes waiting"
                                           : end->message);
    else if (has_caught_up)
        hook_set_problem(hook, "");
    if (!end->stuck)
        process_free(TAKE(hook->process));
    if (has_caught_up)
        hook->wake(hook->context);
}

// Starts the daemon.on_change program for one change. If it cannot be started, the change stays
// undelivered and is tried again later.
static void hook_start(struct hook *hook, const struct logged_change *change) {
    const struct settings *settings = &hook->node->settings;
    CLEANUP(freep) char *line = change_format(settings, change);
    const struct program program = {settings->on_change, NULL, line, settings->on_change_timeout};
    const struct process_handlers handlers = {.ended = on_ended, .context = hook};
    hook->change_id = change->id;
    if (!line || process_start(hook->loop, &program, &handlers, &hook->process) < 0)
        hook_report_error(hook, "could not be started; check the node's memory and limits");
}

void hook_advance(struct hook *hook) {
    struct change_log *changes = &hook->node->changes;
    if (hook->process)
        process_reap(hook->process);
    if (!*hook->node->settings.on_change) {
        hook_set_problem(hook, "");
        change_log_mark_delivered(changes, FOLLOWER_HOOK, changes->last_id);
    }
    const struct logged_change *next = change_log_next(changes, FOLLOWER_HOOK, 0);
    if (next && !hook->process)
        hook_start(hook, next);
}
