#include "http/connections.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "http/response.h"

struct connection {
    TAILQ_ENTRY(connection) link;
    struct connections *all;
    struct MHD_Connection *handle;
    int fd;
    uint64_t deadline;
    bool hung_up;                 // shut down and unlisted, but libmicrohttpd has yet to close it
    bool suspended;               // the handler has `request`, and will answer it later
    bool no_deadline;             // a command may take as long as it needs
    struct http_request *request; // from its headers until its answer
};

static uint64_t loop_now(const struct connections *all) {
    uint64_t time = 0;
    sd_event_now(sd_event_source_get_event(all->run_again), CLOCK_MONOTONIC, &time);
    return time;
}

// libmicrohttpd's own timeout counts only silence, so a byte now and then would defeat it.
static void renew_deadline(struct connection *connection) {
    struct connections *all = connection->all;
    if (connection->hung_up)
        return;
    connection->deadline = loop_now(all) + (uint64_t)all->options.step_time;
    TAILQ_REMOVE(&all->list, connection, link);
    TAILQ_INSERT_TAIL(&all->list, connection, link);
}

static void connection_unlist(struct connection *connection) {
    if (connection->hung_up)
        return;
    connection->hung_up = true;
    TAILQ_REMOVE(&connection->all->list, connection, link);
    connection->all->count--;
}

// libmicrohttpd owns the descriptor, and closes it when it sees the shutdown.
static void connection_hang_up(struct connection *connection) {
    shutdown(connection->fd, SHUT_RDWR);
    connection_unlist(connection);
}

static void respond(struct connection *connection, unsigned status, struct MHD_Response *response) {
    connection->request->connection = NULL;
    connection->request = NULL;
    if (!response || !MHD_queue_response(connection->handle, status, response))
        connection_hang_up(connection);
    renew_deadline(connection);
    if (!connection->suspended)
        return;
    connection->suspended = false;
    connection->all->suspended_count--;
    MHD_resume_connection(connection->handle);
    sd_event_source_set_enabled(connection->all->run_again, SD_EVENT_ONESHOT);
}

// Answers 503 in the handler's place. The handler's own answer, when it comes, is discarded.
static void respond_unavailable(struct connection *connection, const char *why) {
    CLEANUP(MHD_destroy_responsep) struct MHD_Response *response = response_error(why);
    respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, response);
}

static void request_free(struct http_request *request) {
    if (request)
        free(request->body);
    free(request);
}

void request_answer(struct http_request *request, unsigned status, struct MHD_Response *response) {
    if (request->connection)
        respond(request->connection, status, response);
    request_free(request);
}

void request_answer_once(struct http_request *request, unsigned status,
                         struct MHD_Response *response) {
    request_answer(request, status, response);
    MHD_destroy_responsep(&response);
}

int request_visit_query(const struct http_request *request, MHD_KeyValueIterator visit,
                        void *context) {
    return MHD_get_connection_values(request->connection->handle, MHD_GET_ARGUMENT_KIND, visit,
                                     context);
}

static bool peer_may_control(int fd) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static enum MHD_Result begin_request(struct connection *connection) {
    struct http_request *request = connection->request = calloc(1, sizeof *request);
    if (!request)
        return MHD_NO;
    request->connection = connection;

    // Answering before the body is read closes the connection, so do it only to refuse the body.
    const char *length = MHD_lookup_connection_value(connection->handle, MHD_HEADER_KIND,
                                                     MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (!length || strtoull(length, NULL, 10) <= MAX_BODY_BYTES)
        return MHD_YES;
    char why[64];
    TEXT_FORMAT(why, "a body may have at most %d bytes", MAX_BODY_BYTES);
    request_answer_once(request, MHD_HTTP_CONTENT_TOO_LARGE, response_error(why));
    return MHD_YES;
}

static enum MHD_Result add_to_body(struct http_request *request, const char *data, size_t *size) {
    if (*size > MAX_BODY_BYTES - request->body_size)
        return MHD_NO;
    char *body = realloc(request->body, request->body_size + *size);
    if (!body)
        return MHD_NO;
    memcpy(body + request->body_size, data, *size);
    request->body = body;
    request->body_size += *size;
    *size = 0;
    return MHD_YES;
}

static void dispatch_request(struct connection *connection, const char *method, const char *path) {
    struct connections *all = connection->all;
    const struct endpoint_options *options = &all->options;
    struct http_request *request = connection->request;
    request->method = method;
    request->path = path;
    request->local = options->local;
    request->may_control = options->local && peer_may_control(connection->fd);

    options->handle(options->context, request);
    if (!connection->request)
        return;
    connection->suspended = true;
    connection->no_deadline = strcmp(method, MHD_HTTP_METHOD_POST) == 0;
    all->suspended_count++;
    renew_deadline(connection);
    MHD_suspend_connection(connection->handle);
}

static struct connection *connection_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

// Called for the headers, for each piece of the body, and once more at the end.
enum MHD_Result connections_on_request(void *context, struct MHD_Connection *handle,
                                       const char *path, const char *method, const char *version,
                                       const char *data, size_t *size, void **begun) {
    (void)context, (void)version;
    struct connection *connection = connection_of(handle);
    if (!connection || connection->hung_up || connection->all->stopping)
        return MHD_NO;
    if (!*begun) {
        *begun = connection;
        return begin_request(connection);
    }
    if (!connection->request)
        return MHD_NO;
    if (*size > 0)
        return add_to_body(connection->request, data, size);
    dispatch_request(connection, method, path);
    return MHD_YES;
}

static struct connection *connection_new(struct connections *all, struct MHD_Connection *handle) {
    const struct tls *tls = all->options.tls;
    if (tls && tls->client_ca.data)
        tls_require_client_certificate(
            MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);

    const int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    *connection = (struct connection){.all = all, .handle = handle, .fd = fd};
    TAILQ_INSERT_TAIL(&all->list, connection, link);
    all->count++;
    renew_deadline(connection);
    return connection;
}

void connections_on_change(void *all, struct MHD_Connection *handle, void **slot,
                           enum MHD_ConnectionNotificationCode code) {
    struct connection *connection = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection_new(all, handle);
    } else if (connection) {
        connection_unlist(connection);
        request_free(connection->request);
        free(connection);
    }
}

bool connections_make_room(struct connections *all) {
    if (all->count < all->options.max_connections)
        return true;
    struct connection *oldest = TAILQ_FIRST(&all->list);
    while (oldest && oldest->suspended)
        oldest = TAILQ_NEXT(oldest, link);
    if (oldest)
        connection_hang_up(oldest);
    return oldest != NULL;
}

uint64_t connections_next_deadline(const struct connections *all) {
    return TAILQ_EMPTY(&all->list) ? UINT64_MAX : TAILQ_FIRST(&all->list)->deadline;
}

void connections_expire(struct connections *all) {
    struct connection *first;
    while ((first = TAILQ_FIRST(&all->list)) && first->deadline <= loop_now(all)) {
        if (!first->suspended)
            connection_hang_up(first);
        else if (first->no_deadline)
            renew_deadline(first);
        else
            respond_unavailable(first, "no answer in time: check the disk under daemon.state_dir");
    }
}

void connections_stop(struct connections *all) {
    all->stopping = true;
    while (all->suspended_count > 0) {
        struct connection *connection = TAILQ_FIRST(&all->list);
        if (connection->suspended)
            respond_unavailable(connection, "gpuvetd is stopping: ask again when it is back");
        else
            renew_deadline(connection);
    }
}
