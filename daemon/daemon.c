#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/log.h"
#include "daemon/control.h"
#include "daemon/job_socket.h"
#include "daemon/job_tally.h"
#include "daemon/recorder.h"
#include "monitor/evaluate.h"
#include "monitor/schedule/schedule.h"
#include "monitor/status.h"
#include "monitor/this_node.h"

static void systemd_status_update(struct daemon *daemon) {
    const struct verdict *verdict = &daemon->node->verdict;
    char status[sizeof daemon->systemd_status];
    TEXT_FORMAT(status, "STATUS=%s/%s: %s",
                name_of(&verdict_state_names, (int)reason_state(verdict->reason)),
                name_of(&verdict_reason_names, (int)verdict->reason), verdict->message);
    if (strcmp(status, daemon->systemd_status) != 0)
        sd_notify(0, status);
    TEXT_SET(daemon->systemd_status, status);
}

// Stops the daemon if the GPU driver's version has changed and the settings ask for that. A
// container keeps the old driver's libraries, which no longer work, until it is restarted.
static void exit_if_driver_is_new(struct daemon *daemon) {
    const struct node *node = daemon->node;
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        const char *version = node->drivers[platform].info.version;
        if (node->drivers[platform].answered && !daemon->first_drivers[platform].known) {
            daemon->first_drivers[platform].known = true;
            TEXT_SET(daemon->first_drivers[platform].version, version);
        }
        if (!node->settings.exit_on_new_driver || node->stopping || !*version ||
            !daemon->first_drivers[platform].known ||
            strcmp(version, daemon->first_drivers[platform].version) == 0)
            continue;
        log_warning("the driver is now %s; exiting, as daemon.exit_on_new_driver asks", version);
        kill(getpid(), SIGTERM);
    }
}

// Runs each time the supervisor has brought the node's verdicts up to date.
static void on_reviewed(void *context) {
    struct daemon *daemon = context;
    json_decref(TAKE(daemon->status));
    log_catch_up();
    job_socket_advance(daemon);
    recorder_poll(daemon);
    hook_advance(daemon->hook);
    if (change_log_trim(&daemon->node->changes) > 0)
        hook_report_lost_changes(daemon->hook);
    store_save(daemon->store);
    control_advance(daemon);
    systemd_status_update(daemon);
    exit_if_driver_is_new(daemon);
}

static void on_verdicts_saved(void *context) {
    struct daemon *daemon = context;
    // Re-evaluate the node only if something waited for this write. Doing so every time would save
    // the progress of a busy daemon.on_change program, and so cause yet another write.
    if (daemon->commands || evaluate_awaits_disk(daemon->node) ||
        change_log_next_deadline(&daemon->node->changes) != NEVER)
        supervisor_wake(daemon->supervisor);
    evaluate_mark_saved(daemon->node, store_saved_revision(daemon->store));
    // The cached status may list a storage problem that has now changed.
    json_decref(TAKE(daemon->status));
}

static void on_hook_changed(void *context) {
    const struct daemon *daemon = context;
    if (daemon->supervisor)
        supervisor_wake(daemon->supervisor);
}

static void on_child_ended(void *context) {
    hook_advance(((struct daemon *)context)->hook);
}

static void on_history_problem(void *context, const char *problem) {
    struct daemon *daemon = context;
    TEXT_SET(daemon->node->problems[PROBLEM_HISTORY], problem);
    json_decref(TAKE(daemon->status));
}

// Returns the status document. It is cached until the node changes or the next second begins.
static json_t *on_status(void *context) {
    struct daemon *daemon = context;
    const struct moment now = daemon_now(daemon);
    if (!daemon->status || daemon->status_second != now.wall / SECOND) {
        json_decref(daemon->status);
        daemon->status = status_to_json(daemon->node, now);
        daemon->status_second = now.wall / SECOND;
    }
    return json_incref(daemon->status);
}

static void on_history(void *context, const struct history_query *query,
                       struct http_request *request) {
    struct daemon *daemon = context;
    if (*query->owner) {
        job_socket_read(daemon);
        job_tally_write(daemon, 0);
    }
    history_thread_query(daemon->history, query, daemon->node->changes.last_id, request);
}

static void on_control(void *context, const struct control *control, struct http_request *request) {
    job_socket_read(context);
    control_enqueue(context, control, request);
}

// Copies `running` over `loaded`, because this setting cannot change without a restart. Warns if
// the two differed.
static void setting_keep_running(const char *key, char *loaded, const char *running) {
    if (strcmp(loaded, running) != 0)
        log_warning("%s takes effect at the next restart", key);
    memcpy(loaded, running, strlen(running) + 1);
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *context) {
    (void)source, (void)info;
    struct daemon *daemon = context;
    const struct settings *running = &daemon->node->settings;
    struct settings settings;
    char error[SETTINGS_ERROR_SIZE];
    if (settings_load(daemon->source, &settings, error) < 0) {
        log_error("cannot reload, so the running settings stay: %s", error);
        return 0;
    }
    settings_make_paths_absolute(&settings);
    setting_keep_running("daemon.listen", settings.listen, running->listen);
    setting_keep_running("daemon.socket", settings.socket, running->socket);
    setting_keep_running("daemon.state_dir", settings.state_dir, running->state_dir);
    setting_keep_running("daemon.tls_certificate", settings.tls_certificate,
                         running->tls_certificate);
    setting_keep_running("daemon.tls_key", settings.tls_key, running->tls_key);
    setting_keep_running("daemon.tls_client_ca", settings.tls_client_ca, running->tls_client_ca);
    schedule_apply_settings(daemon->node, &settings, daemon_now(daemon));
    hook_apply_settings(daemon->hook);
    job_socket_apply_settings(daemon);
    history_thread_set_retention(daemon->history, settings.history);
    supervisor_wake(daemon->supervisor);
    FOR_EACH_WARNING (warning, &settings)
        log_warning("%s", warning);
    log_info("settings reloaded");
    return 0;
}

static int on_stop(sd_event_source *source, const struct signalfd_siginfo *info, void *context) {
    (void)source, (void)info;
    struct daemon *daemon = context;
    sd_notify(0, "STOPPING=1");
    job_socket_read(daemon);
    control_refuse_all(daemon);
    supervisor_stop(daemon->supervisor);
    return 0;
}

// Call this before any thread starts, so that every thread inherits the blocked signals.
static int event_loop_open(struct daemon *daemon) {
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
        sigaddset(&blocked, handled[i]);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int error = sd_event_new(&daemon->loop);
    if (error >= 0)
        error = sd_event_add_signal(daemon->loop, NULL, SIGTERM, on_stop, daemon);
    if (error >= 0)
        error = sd_event_add_signal(daemon->loop, NULL, SIGINT, on_stop, daemon);
    if (error >= 0)
        error = sd_event_add_signal(daemon->loop, NULL, SIGHUP, on_reload, daemon);
    if (error >= 0)
        error = sd_event_set_watchdog(daemon->loop, true);
    return error;
}

static int daemon_start(struct daemon *daemon, const struct settings *settings) {
    daemon->node = node_new_local(settings);
    int error = daemon->node ? event_loop_open(daemon) : -ENOMEM;
    if (error >= 0)
        error = control_start(daemon);
    if (error >= 0)
        daemon->hook = hook_new(daemon->loop, daemon->node, on_hook_changed, daemon);
    if (!daemon->hook)
        return log_errno(error < 0 ? error : -ENOMEM, "cannot start");
    hook_apply_settings(daemon->hook);
    error = store_new(daemon->loop, daemon->node, on_verdicts_saved, daemon, &daemon->store);
    if (error < 0)
        return error;

    const struct http_handlers handlers = {
        .status = on_status, .history = on_history, .control = on_control, .context = daemon};
    error = http_server_new(daemon->loop, &daemon->node->settings, &handlers, &daemon->server);
    if (error < 0)
        return error;
    error =
        history_thread_new(daemon->loop, settings, on_history_problem, daemon, &daemon->history);
    if (error < 0)
        return log_errno(error, "cannot start the history");

    error = recorder_start(daemon);
    if (error >= 0)
        error = job_socket_start(daemon);
    if (error >= 0)
        error =
            supervisor_new(daemon->loop, daemon->node, on_reviewed, daemon, &daemon->supervisor);
    if (error < 0)
        return log_errno(error, "cannot supervise workers");
    supervisor_set_hooks(daemon->supervisor, &(struct supervisor_hooks){.reap = on_child_ended},
                         daemon);
    return 0;
}

static void daemon_release(struct daemon *daemon) {
    control_refuse_all(daemon);
    sd_event_source_disable_unref(daemon->command_timer);
    hook_free(daemon->hook);
    job_socket_stop(daemon);
    supervisor_free(daemon->supervisor);
    store_free(daemon->store);
    recorder_stop(daemon);
    history_thread_free(daemon->history);
    if (daemon->server)
        http_server_free(daemon->server);
    json_decref(daemon->status);
    node_free(daemon->node);
    sd_event_unref(daemon->loop);
}

int daemon_run(const struct settings_source *source, const struct settings *settings) {
    CLEANUP(daemon_release) struct daemon daemon = {.source = source};
    log_never_wait();
    int error = daemon_start(&daemon, settings);
    if (error < 0)
        return error;

    const char *url = http_server_url(daemon.server);
    log_info("version " GPUVET_VERSION "%s, listening on %s",
             settings->platforms[PLATFORM_SIM] ? " on a simulated node" : "",
             url ? url : settings->socket);
    sd_notify(0, "READY=1");
    error = sd_event_loop(daemon.loop);
    // Save once more, to record which changes the daemon.on_change program has been given.
    store_save(daemon.store);
    if (error < 0)
        return log_errno(error, "the event loop failed");
    const int32_t left = supervisor_any_child_pid(daemon.supervisor);
    if (left != UNKNOWN)
        log_warning("stopping without process %d, a worker that cannot be killed", left);
    return 0;
}
