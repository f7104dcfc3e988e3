#include "http/server.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/log.h"
#include "http/endpoint.h"
#include "http/listener.h"
#include "http/routes.h"
#include "monitor/clock.h"

struct http_server {
    sd_event *loop;
    struct routes routes;
    struct tls tls;
    struct endpoint *tcp;
    struct endpoint *local;
    char url[URL_SIZE];
    char *own_socket; // the file to remove; NULL if it is systemd's
};

DEFINE_CLEANUP(struct http_server *, http_server_free)

// Under a low limit on open files, idle clients must leave enough for the other endpoint, the
// workers and the disk. The usual limit of 1,024 is enough for all.
static int connection_limit(bool local) {
    enum { USUAL_OPEN_FILES = 1024 };
    struct rlimit files = {.rlim_cur = USUAL_OPEN_FILES};
    getrlimit(RLIMIT_NOFILE, &files);
    const int usable = files.rlim_cur < USUAL_OPEN_FILES ? (int)files.rlim_cur : USUAL_OPEN_FILES;
    return (local ? MAX_UNIX_CONNECTIONS : MAX_TCP_CONNECTIONS) * usable / USUAL_OPEN_FILES;
}

static int add_listener(struct http_server *server, int fd, bool local) {
    const struct endpoint_options options = {
        .local = local,
        .tls = !local && server->tls.key.data ? &server->tls : NULL,
        .max_connections = connection_limit(local),
        .step_time = STEP_SECONDS * SECOND,
        .handle = routes_handle,
        .context = &server->routes,
    };
    struct endpoint **endpoint = local ? &server->local : &server->tcp;
    int result = local || server->url[0] ? 0 : listener_url(fd, options.tls != NULL, server->url);
    if (result >= 0 && !*endpoint)
        result = endpoint_new(server->loop, &options, endpoint);
    if (result >= 0)
        result = endpoint_listen(*endpoint, fd);
    else
        close(fd);
    return result < 0 ? log_errno(result, "cannot start the HTTP server") : 0;
}

static int add_passed_listeners(struct http_server *server) {
    const int count = sd_listen_fds(true);
    if (count < 0)
        return log_errno(count, "cannot take the sockets that systemd passed");
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++) {
        const bool local = sd_is_socket(fd, AF_UNIX, SOCK_STREAM, true) > 0;
        if (!local && sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, true, 0) <= 0)
            return log_errno(-ENOTSOCK, "the socket unit must have only ListenStream=, and "
                                        "Accept=no");
        const int result = add_listener(server, fd, local);
        if (result < 0)
            return result;
    }
    return 0;
}

static int add_own_socket(struct http_server *server, const char *path) {
    const int fd = listener_open_unix(path);
    if (fd < 0)
        return fd;
    server->own_socket = strdup(path);
    return add_listener(server, fd, true);
}

static int add_own_port(struct http_server *server, const char *address) {
    const int fd = listener_open_tcp(address);
    return fd < 0 ? fd : add_listener(server, fd, false);
}

int http_server_new(sd_event *loop, const struct settings *settings,
                    const struct http_handlers *handlers, struct http_server **server) {
    CLEANUP(http_server_freep) struct http_server *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return log_errno(-ENOMEM, "cannot start the HTTP server");
    fresh->loop = loop;
    fresh->routes.handlers = *handlers;

    int result = tls_load(settings, &fresh->tls);
    if (result >= 0)
        result = add_passed_listeners(fresh);
    if (result >= 0 && !fresh->local && settings->socket[0])
        result = add_own_socket(fresh, settings->socket);
    if (result >= 0 && !fresh->tcp && settings->listen[0])
        result = add_own_port(fresh, settings->listen);
    if (result >= 0)
        *server = TAKE(fresh);
    return result;
}

void http_server_free(struct http_server *server) {
    if (!server)
        return;
    // Unlink before we stop listening. After that, the file may be a new daemon's socket.
    if (server->own_socket)
        unlink(server->own_socket);
    endpoint_free(server->tcp);
    endpoint_free(server->local);
    routes_drop_views(&server->routes);
    tls_release(&server->tls);
    free(server->own_socket);
    free(server);
}

const char *http_server_url(const struct http_server *server) {
    return server->tcp ? server->url : NULL;
}
