#include "http/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "http/response.h"

enum { ACCEPT_PAUSE_US = 100 * 1000 };

struct connection {
    TAILQ_ENTRY(connection) link;
    struct endpoint *endpoint;
    struct MHD_Connection *handle;
    int fd;
    uint64_t deadline;
    bool hung_up;                 // and so out of the list, though not yet closed
    bool suspended;               // `request` is the handler's, and we wait for its answer
    bool patient;                 // for as long as that takes
    struct http_request *request; // from its headers until its answer
};

struct endpoint {
    struct endpoint_options options;
    sd_event *loop;
    struct MHD_Daemon *daemon;
    sd_event_source *listeners[MAX_LISTENERS];
    int32_t listener_count;
    sd_event_source *traffic;
    sd_event_source *run_again;
    sd_event_source *expiry;
    sd_event_source *accept_again;
    TAILQ_HEAD(, connection) connections; // by deadline
    int32_t connection_count;
    int32_t suspended_count;
    bool stopping;
};

static uint64_t now(const struct endpoint *endpoint) {
    uint64_t time = 0;
    sd_event_now(endpoint->loop, CLOCK_MONOTONIC, &time);
    return time;
}

static void wake_at(sd_event_source *timer, uint64_t time) {
    sd_event_source_set_time(timer, time);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

// libmicrohttpd's own timeout counts only silence, so a byte now and then would defeat it.
static void renew_deadline(struct connection *connection) {
    struct endpoint *endpoint = connection->endpoint;
    if (connection->hung_up)
        return;
    connection->deadline = now(endpoint) + (uint64_t)endpoint->options.step_time;
    TAILQ_REMOVE(&endpoint->connections, connection, link);
    TAILQ_INSERT_TAIL(&endpoint->connections, connection, link);
}

static void forget(struct connection *connection) {
    if (connection->hung_up)
        return;
    connection->hung_up = true;
    TAILQ_REMOVE(&connection->endpoint->connections, connection, link);
    connection->endpoint->connection_count--;
}

// The descriptor is libmicrohttpd's, which closes it on seeing this.
static void hang_up(struct connection *connection) {
    shutdown(connection->fd, SHUT_RDWR);
    forget(connection);
}

static void respond(struct connection *connection, unsigned status, struct MHD_Response *response) {
    connection->request->connection = NULL;
    connection->request = NULL;
    if (!response || !MHD_queue_response(connection->handle, status, response))
        hang_up(connection);
    renew_deadline(connection);
    if (!connection->suspended)
        return;
    connection->suspended = false;
    connection->endpoint->suspended_count--;
    MHD_resume_connection(connection->handle);
    sd_event_source_set_enabled(connection->endpoint->run_again, SD_EVENT_ONESHOT);
}

// The handler keeps the request, and its answer will go nowhere.
static void give_up_waiting(struct connection *connection, const char *why) {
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

void request_visit_query(const struct http_request *request, MHD_KeyValueIterator visit,
                         void *context) {
    MHD_get_connection_values(request->connection->handle, MHD_GET_ARGUMENT_KIND, visit, context);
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

    // An answer this early ends the connection, so only a body that we will not read gets one.
    const char *length = MHD_lookup_connection_value(connection->handle, MHD_HEADER_KIND,
                                                     MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (length && strtoull(length, NULL, 10) > MAX_BODY_BYTES)
        http_reply_error(request, MHD_HTTP_CONTENT_TOO_LARGE, "a body may have at most %d bytes",
                         MAX_BODY_BYTES);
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

static void dispatch(struct connection *connection, const char *method, const char *path) {
    struct endpoint *endpoint = connection->endpoint;
    const struct endpoint_options *options = &endpoint->options;
    struct http_request *request = connection->request;
    request->method = method;
    request->path = path;
    request->local = options->local;
    request->may_control = options->local && peer_may_control(connection->fd);
    request->crowded = endpoint->suspended_count >= options->max_connections * 3 / 4;

    options->handle(options->context, request);
    if (!connection->request)
        return;
    connection->suspended = true;
    connection->patient = strcmp(method, MHD_HTTP_METHOD_POST) == 0;
    endpoint->suspended_count++;
    renew_deadline(connection);
    MHD_suspend_connection(connection->handle);
}

static struct connection *connection_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

// Called for the headers, for each piece of the body, and once more at the end.
static enum MHD_Result on_request(void *context, struct MHD_Connection *handle, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **begun) {
    (void)context, (void)version;
    struct connection *connection = connection_of(handle);
    if (!connection || connection->hung_up || connection->endpoint->stopping)
        return MHD_NO;
    if (!*begun) {
        *begun = connection;
        return begin_request(connection);
    }
    if (!connection->request)
        return MHD_NO;
    if (*size > 0)
        return add_to_body(connection->request, data, size);
    dispatch(connection, method, path);
    return MHD_YES;
}

static struct connection *connection_new(struct endpoint *endpoint, struct MHD_Connection *handle) {
    const struct tls *tls = endpoint->options.tls;
    if (tls && tls->client_ca.data)
        tls_require_client_certificate(
            MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);

    const int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    *connection = (struct connection){.endpoint = endpoint, .handle = handle, .fd = fd};
    TAILQ_INSERT_TAIL(&endpoint->connections, connection, link);
    endpoint->connection_count++;
    renew_deadline(connection);
    return connection;
}

static void on_connection(void *endpoint, struct MHD_Connection *handle, void **slot,
                          enum MHD_ConnectionNotificationCode code) {
    struct connection *connection = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection_new(endpoint, handle);
    } else if (connection) {
        forget(connection);
        request_free(connection->request);
        free(connection);
    }
}

static int run(struct endpoint *endpoint) {
    MHD_run(endpoint->daemon);
    // With its timeouts off, libmicrohttpd asks for a time only when it has work left.
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;
    if (MHD_get_timeout(endpoint->daemon, &milliseconds))
        sd_event_source_set_enabled(endpoint->run_again, SD_EVENT_ONESHOT);

    if (TAILQ_EMPTY(&endpoint->connections))
        sd_event_source_set_enabled(endpoint->expiry, SD_EVENT_OFF);
    else if (sd_event_source_get_enabled(endpoint->expiry, NULL) == 0)
        wake_at(endpoint->expiry, TAILQ_FIRST(&endpoint->connections)->deadline);
    return 0;
}

static int on_traffic(sd_event_source *source, int fd, uint32_t events, void *endpoint) {
    (void)source, (void)fd, (void)events;
    return run(endpoint);
}

static int on_run_again(sd_event_source *source, void *endpoint) {
    (void)source;
    return run(endpoint);
}

static int on_expiry(sd_event_source *source, uint64_t time, void *context) {
    (void)source, (void)time;
    struct endpoint *endpoint = context;
    struct connection *first;
    while ((first = TAILQ_FIRST(&endpoint->connections)) && first->deadline <= now(endpoint)) {
        if (!first->suspended)
            hang_up(first);
        else if (first->patient)
            renew_deadline(first);
        else
            give_up_waiting(first, "no answer in time: check the disk under daemon.state_dir");
    }
    return run(endpoint);
}

// At the limit the client that has kept us waiting longest goes, so idlers lock nobody out.
static bool make_room(struct endpoint *endpoint) {
    if (endpoint->connection_count < endpoint->options.max_connections)
        return true;
    struct connection *oldest = TAILQ_FIRST(&endpoint->connections);
    while (oldest && oldest->suspended)
        oldest = TAILQ_NEXT(oldest, link);
    if (oldest)
        hang_up(oldest);
    return oldest != NULL;
}

// We accept for libmicrohttpd, which at its limit leaves clients queued and may never resume.
static int on_client(sd_event_source *source, int listener, uint32_t events, void *context) {
    (void)events;
    struct endpoint *endpoint = context;
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    const int fd = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && make_room(endpoint)) {
        MHD_add_connection(endpoint->daemon, fd, (struct sockaddr *)&peer, size);
    } else if (fd >= 0) {
        close(fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        // Out of descriptors, the listener stays readable and would spin the loop.
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        wake_at(endpoint->accept_again, now(endpoint) + ACCEPT_PAUSE_US);
    }
    return run(endpoint);
}

static int on_accept_again(sd_event_source *source, uint64_t time, void *context) {
    (void)source, (void)time;
    const struct endpoint *endpoint = context;
    for (int32_t i = 0; i < endpoint->listener_count; i++)
        sd_event_source_set_enabled(endpoint->listeners[i], SD_EVENT_ON);
    return 0;
}

static struct MHD_Daemon *start_daemon(struct endpoint *endpoint) {
    const struct tls *tls = endpoint->options.tls;
    struct MHD_OptionItem tls_options[5] = {0};
    if (tls) {
        const struct MHD_OptionItem all[] = {
            {MHD_OPTION_HTTPS_MEM_CERT, 0, tls->certificate.data},
            {MHD_OPTION_HTTPS_MEM_KEY, 0, tls->key.data},
            {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
            {tls->client_ca.data ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0,
             tls->client_ca.data},
        };
        memcpy(tls_options, all, sizeof all);
    }
    const unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
    // Its limit only backs up ours: those that we have hung up on still count for it.
    const unsigned limit = 2 * (unsigned)endpoint->options.max_connections;
    return MHD_start_daemon(flags | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL, on_request, NULL,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, endpoint,
                            MHD_OPTION_CONNECTION_LIMIT, limit, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                            (size_t)MAX_HEADER_BYTES, MHD_OPTION_ARRAY, tls_options,
                            MHD_OPTION_END);
}

static int start(struct endpoint *endpoint) {
    endpoint->daemon = start_daemon(endpoint);
    if (!endpoint->daemon)
        return -EIO;
    sd_event *loop = endpoint->loop;
    const int fd = MHD_get_daemon_info(endpoint->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int result = sd_event_add_io(loop, &endpoint->traffic, fd, EPOLLIN, on_traffic, endpoint);
    if (result >= 0)
        result = sd_event_add_defer(loop, &endpoint->run_again, on_run_again, endpoint);
    if (result >= 0)
        result =
            sd_event_add_time(loop, &endpoint->expiry, CLOCK_MONOTONIC, 0, 0, on_expiry, endpoint);
    if (result >= 0)
        result = sd_event_add_time(loop, &endpoint->accept_again, CLOCK_MONOTONIC, UINT64_MAX, 0,
                                   on_accept_again, endpoint);
    return result;
}

int endpoint_new(sd_event *loop, const struct endpoint_options *options,
                 struct endpoint **endpoint) {
    struct endpoint *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return -ENOMEM;
    *fresh = (struct endpoint){.options = *options, .loop = loop};
    TAILQ_INIT(&fresh->connections);
    const int result = start(fresh);
    if (result < 0)
        endpoint_free(fresh);
    else
        *endpoint = fresh;
    return result;
}

int endpoint_listen(struct endpoint *endpoint, int fd) {
    sd_event_source **source = &endpoint->listeners[endpoint->listener_count];
    int result = endpoint->listener_count < MAX_LISTENERS ? 0 : -EMFILE;
    if (result >= 0)
        result = fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
    if (result >= 0)
        result = sd_event_add_io(endpoint->loop, source, fd, EPOLLIN, on_client, endpoint);
    if (result < 0) {
        close(fd);
        return result;
    }
    endpoint->listener_count++;
    return sd_event_source_set_io_fd_own(*source, true);
}

static void stop_daemon(struct endpoint *endpoint) {
    endpoint->stopping = true;
    while (endpoint->suspended_count > 0) {
        struct connection *connection = TAILQ_FIRST(&endpoint->connections);
        if (connection->suspended)
            give_up_waiting(connection, "gpuvetd is stopping: ask again when it is back");
        else
            renew_deadline(connection);
    }
    // One run takes up the resumed connections, and the next sends their answers.
    MHD_run(endpoint->daemon);
    MHD_run(endpoint->daemon);
    MHD_stop_daemon(endpoint->daemon);
}

void endpoint_free(struct endpoint *endpoint) {
    if (!endpoint)
        return;
    for (int32_t i = 0; i < endpoint->listener_count; i++)
        sd_event_source_disable_unref(endpoint->listeners[i]);
    sd_event_source_disable_unref(endpoint->traffic);
    if (endpoint->daemon)
        stop_daemon(endpoint);
    sd_event_source_disable_unref(endpoint->run_again);
    sd_event_source_disable_unref(endpoint->expiry);
    sd_event_source_disable_unref(endpoint->accept_again);
    free(endpoint);
}
