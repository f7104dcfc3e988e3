// The daemon's state, shared by its modules: the node, and all that serves it on one event loop.
#pragma once

#include "daemon/history_thread.h"
#include "daemon/hook.h"
#include "daemon/store.h"
#include "monitor/supervisor.h"

struct job_socket;
struct job_tally;
struct pending_command;
struct recorder;

struct daemon {
    const struct settings_source *source;
    sd_event *loop;
    struct node *node;
    struct store *store;
    struct history_thread *history;
    struct recorder *recorder;
    struct hook *hook;
    struct supervisor *supervisor;
    struct http_server *server;
    struct job_socket *job_socket;
    struct job_tally *job_tallies;    // a list
    struct pending_command *commands; // not yet answered, oldest first
    sd_event_source *command_timer;   // fires at their earliest timeout

    struct {
        bool known;
        char version[GPU_NAME_SIZE]; // empty if it was not loaded
    } first_drivers[PLATFORM_COUNT]; // as this run's first inspection found them

    json_t *status; // cached; NULL once the node has changed
    int64_t status_second;
    char systemd_status[2 * MESSAGE_SIZE];
};

static inline struct moment daemon_now(const struct daemon *daemon) {
    return moment_now(daemon->node->booted_at);
}
