#include "http/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ACCEPT_PAUSE_US = 100 * 1000 };

struct endpoint {
    struct connections connections;
    sd_event *loop;
    struct MHD_Daemon *daemon;
    sd_event_source *listeners[MAX_LISTENERS];
    int32_t listener_count;
    sd_event_source *traffic;
    sd_event_source *expiry;
    sd_event_source *accept_again;
};

static void timer_arm(sd_event_source *timer, uint64_t time) {
    sd_event_source_set_time(timer, time);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static int endpoint_run(struct endpoint *endpoint) {
    MHD_run(endpoint->daemon);
    // With its timeouts off, libmicrohttpd asks for a time only when it has work left.
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;
    if (MHD_get_timeout(endpoint->daemon, &milliseconds))
        sd_event_source_set_enabled(endpoint->connections.run_again, SD_EVENT_ONESHOT);

    // Deadlines only move later, so a timer that is set is early enough.
    const uint64_t deadline = connections_next_deadline(&endpoint->connections);
    if (deadline == UINT64_MAX)
        sd_event_source_set_enabled(endpoint->expiry, SD_EVENT_OFF);
    else if (sd_event_source_get_enabled(endpoint->expiry, NULL) == 0)
        timer_arm(endpoint->expiry, deadline);
    return 0;
}

static int on_traffic(sd_event_source *source, int fd, uint32_t events, void *endpoint) {
    (void)source, (void)fd, (void)events;
    return endpoint_run(endpoint);
}

static int on_run_again(sd_event_source *source, void *endpoint) {
    (void)source;
    return endpoint_run(endpoint);
}

static int on_expiry(sd_event_source *source, uint64_t time, void *context) {
    (void)source, (void)time;
    struct endpoint *endpoint = context;
    connections_expire(&endpoint->connections);
    return endpoint_run(endpoint);
}

// We call accept ourselves: at its limit, libmicrohttpd stops accepting and may never start again.
static int on_client(sd_event_source *source, int listener, uint32_t events, void *context) {
    (void)events;
    struct endpoint *endpoint = context;
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    const int fd = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && connections_make_room(&endpoint->connections)) {
        MHD_add_connection(endpoint->daemon, fd, (struct sockaddr *)&peer, size);
    } else if (fd >= 0) {
        close(fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        // Out of descriptors, the listener stays readable and would spin the loop.
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        sd_event_source_set_time_relative(endpoint->accept_again, ACCEPT_PAUSE_US);
        sd_event_source_set_enabled(endpoint->accept_again, SD_EVENT_ONESHOT);
    }
    return endpoint_run(endpoint);
}

static int on_accept_again(sd_event_source *source, uint64_t time, void *context) {
    (void)source, (void)time;
    const struct endpoint *endpoint = context;
    for (int32_t i = 0; i < endpoint->listener_count; i++)
        sd_event_source_set_enabled(endpoint->listeners[i], SD_EVENT_ON);
    return 0;
}

static struct MHD_Daemon *microhttpd_start(struct endpoint *endpoint) {
    const struct tls *tls = endpoint->connections.options.tls;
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
    // Twice our own limit, because libmicrohttpd still counts connections that we have shut down.
    const unsigned limit = 2 * (unsigned)endpoint->connections.options.max_connections;
    return MHD_start_daemon(flags | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL, connections_on_request,
                            NULL, MHD_OPTION_NOTIFY_CONNECTION, connections_on_change,
                            &endpoint->connections, MHD_OPTION_CONNECTION_LIMIT, limit,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_BYTES,
                            MHD_OPTION_ARRAY, tls_options, MHD_OPTION_END);
}

static int endpoint_start(struct endpoint *endpoint) {
    endpoint->daemon = microhttpd_start(endpoint);
    if (!endpoint->daemon)
        return -EIO;
    sd_event *loop = endpoint->loop;
    const int fd = MHD_get_daemon_info(endpoint->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int result = sd_event_add_io(loop, &endpoint->traffic, fd, EPOLLIN, on_traffic, endpoint);
    if (result >= 0)
        result = sd_event_add_defer(loop, &endpoint->connections.run_again, on_run_again, endpoint);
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
    *fresh = (struct endpoint){.connections.options = *options, .loop = loop};
    TAILQ_INIT(&fresh->connections.list);
    const int result = endpoint_start(fresh);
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

static void microhttpd_stop(struct endpoint *endpoint) {
    connections_stop(&endpoint->connections);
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
        microhttpd_stop(endpoint);
    sd_event_source_disable_unref(endpoint->connections.run_again);
    sd_event_source_disable_unref(endpoint->expiry);
    sd_event_source_disable_unref(endpoint->accept_again);
    free(endpoint);
}
