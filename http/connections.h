// An endpoint's connections: their number, their deadlines, and the request that each is on.
#pragma once

#include <sys/queue.h>

#include "http/endpoint.h"

struct connections {
    struct endpoint_options options;
    sd_event_source *run_again;    // runs libmicrohttpd once more
    TAILQ_HEAD(, connection) list; // by deadline
    int32_t count;
    int32_t suspended_count;
    bool stopping;
};

// libmicrohttpd's callbacks.
void connections_on_change(void *all, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode code);
enum MHD_Result connections_on_request(void *context, struct MHD_Connection *handle,
                                       const char *path, const char *method, const char *version,
                                       const char *data, size_t *size, void **begun);

// At the limit the client that has kept us waiting longest goes, so that idlers lock nobody out.
// Returns false if it is we who keep them all waiting.
bool connections_make_room(struct connections *all);

// On the monotonic clock; UINT64_MAX without connections.
uint64_t connections_next_deadline(const struct connections *all);
void connections_expire(struct connections *all);

// Refuses the requests that wait for an answer, and takes no more.
void connections_stop(struct connections *all);
