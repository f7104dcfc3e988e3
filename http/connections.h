// An endpoint's connections: their number, their deadlines, and the request that each is on.
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "http/tls.h"

enum {
    MAX_TCP_CONNECTIONS = 128,
    MAX_UNIX_CONNECTIONS = 256,
    MAX_HEADER_BYTES = 16 * 1024,
    MAX_BODY_BYTES = 16 * 1024,
    // The time limit for each step: receiving a request, handling a GET, and sending the answer.
    STEP_SECONDS = 10,
};

struct http_request;

struct endpoint_options {
    bool local;            // the Unix socket
    const struct tls *tls; // NULL for none; outlives the endpoint
    int32_t max_connections;
    int64_t step_time; // µs
    // Given each whole request, which it answers at once or later.
    void (*handle)(void *context, struct http_request *request);
    void *context;
};

// The handler may read every field but `connection`, and only until it returns.
struct http_request {
    struct connection *connection; // NULL once the client has gone or timed out
    const char *method;
    const char *path;
    bool local;
    bool may_control; // the peer is root or our own user
    char *body;
    size_t body_size;
};

struct connections {
    struct endpoint_options options;
    sd_event_source *run_again;    // runs libmicrohttpd once more
    TAILQ_HEAD(, connection) list; // by deadline
    int32_t count;
    int32_t suspended_count;
    bool stopping;
};

// Within `handle`: calls `visit` for each parameter of the query until it returns MHD_NO.
// Returns how many it visited; `visit` may be NULL, to count them.
int request_visit_query(const struct http_request *request, MHD_KeyValueIterator visit,
                        void *context);

// Frees `request`. `response` is borrowed; without one the client is hung up on.
void request_answer(struct http_request *request, unsigned status, struct MHD_Response *response);
// The same, but also frees `response`.
void request_answer_once(struct http_request *request, unsigned status,
                         struct MHD_Response *response);

// libmicrohttpd's callbacks.
void connections_on_change(void *all, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode code);
enum MHD_Result connections_on_request(void *context, struct MHD_Connection *handle,
                                       const char *path, const char *method, const char *version,
                                       const char *data, size_t *size, void **begun);

// At the limit, closes the connection that has been idle longest, so that idle clients lock nobody
// out. Returns false if there is no room because every client is waiting for a handler's answer.
bool connections_make_room(struct connections *all);

// On the monotonic clock; UINT64_MAX without connections.
uint64_t connections_next_deadline(const struct connections *all);
void connections_expire(struct connections *all);

// Refuses the requests that wait for an answer, and takes no more.
void connections_stop(struct connections *all);
