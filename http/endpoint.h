// One way in, TCP or the Unix socket: libmicrohttpd on the event loop, with limits on connections
// and time. Each has its own connections, so that a crowd at one cannot starve the other.
#pragma once

#include <microhttpd.h>

#include "http/server.h"
#include "http/tls.h"

enum {
    MAX_LISTENERS = 8,
    MAX_TCP_CONNECTIONS = 128,
    MAX_UNIX_CONNECTIONS = 256,
    MAX_HEADER_BYTES = 16 * 1024,
    MAX_BODY_BYTES = 16 * 1024,
    // For each of: sending a request, our answering a GET, and reading the answer.
    STEP_SECONDS = 10,
};

struct endpoint;

struct endpoint_options {
    bool local;            // the Unix socket
    const struct tls *tls; // NULL for none; outlives the endpoint
    int32_t max_connections;
    int64_t step_time; // µs
    // Given each whole request, which it answers at once or later.
    void (*handle)(void *context, struct http_request *request);
    void *context;
};

// All but `connection` is for `handle` to read, and only until it returns.
struct http_request {
    struct connection *connection; // NULL once nobody waits for the answer
    const char *method;
    const char *path;
    bool local;
    bool may_control; // the peer is root or our own user
    bool crowded;     // so many requests wait that another could lock readers out
    char *body;
    size_t body_size;
};

int endpoint_new(sd_event *loop, const struct endpoint_options *options,
                 struct endpoint **endpoint);
void endpoint_free(struct endpoint *endpoint);

// Takes the listening socket `fd`.
int endpoint_listen(struct endpoint *endpoint, int fd);

// Within `handle`: calls `visit` for each parameter of the query until it returns MHD_NO.
// Returns how many it visited; `visit` may be NULL, to count them.
int request_visit_query(const struct http_request *request, MHD_KeyValueIterator visit,
                        void *context);

// Frees `request`. `response` is borrowed; without one the client is hung up on.
void request_answer(struct http_request *request, unsigned status, struct MHD_Response *response);
