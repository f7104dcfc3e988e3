// The HTTP server, on the daemon's event loop. TCP only reads; the Unix socket also controls.
#pragma once

#include <systemd/sd-event.h>

#include "monitor/settings.h"

struct http_server;

// A request that waits for its answer. It stays valid until it is answered, exactly once, with
// an http_reply function, even if its client has gone or the server was freed.
struct http_request;

enum control_command {
    CONTROL_RUN,
    CONTROL_HOLD,
    CONTROL_RELEASE,
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_CLEAR,
};

// A POST's body, validated: {"gpus": ["0000:c1:00.0"], "all": false, "owner": "job 7",
// "reason": "…", "seconds": 3600, "level": "quick"}, each optional where the command allows.
struct control {
    enum control_command command;
    struct gpu_names gpus; // empty for all; `clear` must say "all" to get that
    char owner[GPU_NAME_SIZE];
    char reason[MESSAGE_SIZE];
    int64_t duration; // of a pause, in µs; UNKNOWN for one that lasts until `resume`
    enum level level;
};

struct history_query {
    char gpu[GPU_NAME_SIZE]; // empty for all
    int64_t since;           // µs since the epoch
    int32_t limit;           // for each of the two lists
    bool skip_rounds;
    bool skip_events;
    bool remote; // it came over TCP
};

struct http_handlers {
    // A new reference to the status document. The server renders each answer once for each
    // document, so hand it the same one until something changes.
    json_t *(*status)(void *context);
    void (*history)(void *context, const struct history_query *query, struct http_request *request);
    // Only for a peer that may control the daemon. Success is answered with the status document.
    void (*control)(void *context, const struct control *control, struct http_request *request);
    void *context;
};

// Listens where the settings say, or on the sockets that systemd passed. Logs its own failures.
int http_server_new(sd_event *loop, const struct settings *settings,
                    const struct http_handlers *handlers, struct http_server **server);
void http_server_free(struct http_server *server);

// The TCP listener as a URL, with the port that it really has; NULL if there is none.
const char *http_server_url(const struct http_server *server);

// Takes the reference to `body`.
void http_reply_json(struct http_request *request, json_t *body);
// The same for JSON that is already text. Takes `body`, which is from malloc.
void http_reply_json_text(struct http_request *request, char *body);
// Answers {"error": text}.
void http_reply_error(struct http_request *request, unsigned status, const char *format, ...)
    PRINTF_LIKE(3, 4);
