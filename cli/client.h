// Requests to the daemon, on its Unix socket.
#pragma once

#include "cli/options.h"
#include "history/query.h"

struct client {
    const char *socket;
    int64_t timeout; // µs for each request

    // After a failure: what happened and what to do next, and the exit status that says so.
    char error[2 * MESSAGE_SIZE];
    int exit_status;
    bool broken; // the transport module did not load, so the installation is broken
};

struct client client_for(const struct options *options, const struct settings *settings);

// A function of the transport module, or NULL after a failure.
void *client_load_function(struct client *client, const char *name);

// Each returns a new document, or NULL after a failure.
json_t *client_status(struct client *client);
// The status without its measurements.
json_t *client_verdicts(struct client *client);
json_t *client_history(struct client *client, const struct history_query *query);
// Takes the reference to `body`, and adds `gpus` to it. The answer is the status document.
json_t *client_control(struct client *client, const char *command, const struct gpu_names *gpus,
                       json_t *body);

// Logs the last failure, and returns its exit status.
int client_fail(const struct client *client);

// Runs a whole control command: sends it, and prints its answer as JSON or through `print`.
int client_command(const struct options *options, const struct settings *settings,
                   const char *command, json_t *body,
                   void (*print)(const struct options *options, const json_t *status));
