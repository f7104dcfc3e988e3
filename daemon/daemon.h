// The running daemon: a node, and everything that works for it on one event loop.
#pragma once

#include "daemon/history.h"
#include "daemon/store.h"
#include "monitor/supervisor.h"

struct command;

struct daemon {
    const struct settings_source *source;
    sd_event *loop;
    struct node *node;
    struct store *store;
    struct history *history;
    struct supervisor *supervisor;
    struct http_server *server;
    struct command *commands; // that wait for their answers, oldest first

    json_t *status; // NULL once the node has changed
    int64_t status_second;
    char systemd_status[2 * MESSAGE_SIZE];
};

// Serves until SIGTERM or SIGINT. Logs its own failures.
int daemon_run(const struct settings_source *source, const struct settings *settings);

static inline struct moment daemon_now(const struct daemon *daemon) {
    return moment_now(daemon->node->booted_at);
}
