#include "http/listener.h"

#include <errno.h>
#include <libgen.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "monitor/folder.h"

enum { STREAM = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static int listen_at(const struct sockaddr *address, socklen_t size) {
    const int fd = socket(address->sa_family, STREAM, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    const int error = -errno;
    close(fd);
    return error;
}

// Takes the first of the host's addresses that this machine has.
static int listen_at_host(const char *host, const char *port) {
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    int fd = -EADDRNOTAVAIL;
    if (getaddrinfo(host, port, &hints, &found) != 0)
        return fd;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        fd = listen_at(each->ai_addr, each->ai_addrlen);
        if (fd != -EADDRNOTAVAIL && fd != -EAFNOSUPPORT)
            break;
    }
    return fd;
}

int listener_open_tcp(const char *address) {
    const char *colon = strrchr(address, ':');
    if (!colon)
        return log_errno(-EINVAL, "daemon.listen must be HOST:PORT or :PORT, not \"%s\"", address);
    const int bracket = address[0] == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    TEXT_FORMAT(host, "%.*s", (int)(colon - address) - 2 * bracket, address + bracket);

    int fd = listen_at_host(host[0] ? host : "::", colon + 1);
    if (!host[0] && (fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL))
        fd = listen_at_host("0.0.0.0", colon + 1);
    if (fd < 0)
        log_error("cannot listen on %s: %s. %s", address, strerror(-fd),
                  fd == -EADDRINUSE ? "Stop the program that has this port, or change daemon.listen"
                                    : "Change daemon.listen");
    return fd;
}

static bool is_stale_socket(const struct sockaddr_un *address) {
    struct stat status;
    if (lstat(address->sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;
    const int fd = socket(AF_UNIX, STREAM, 0);
    if (fd < 0)
        return false;
    const bool refused =
        connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED;
    close(fd);
    return refused;
}

void listener_remove_stale_socket(const struct sockaddr_un *address) {
    if (is_stale_socket(address))
        unlink(address->sun_path);
}

int listener_open_unix(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return log_errno(-ENAMETOOLONG, "daemon.socket: cannot listen on %s", path);
    memcpy(address.sun_path, path, strlen(path));

    const char *folder = dirname(strdupa(path));
    const int made = folder_make(folder);
    if (made < 0)
        return log_errno(made, "daemon.socket: cannot make the folder %s", folder);
    listener_remove_stale_socket(&address);

    const int fd = listen_at((const struct sockaddr *)&address, sizeof address);
    if (fd == -EADDRINUSE)
        log_error("cannot listen on %s: another gpuvetd is running, or that is some other file. "
                  "Stop that daemon, move that file, or change daemon.socket",
                  path);
    else if (fd < 0)
        log_errno(fd, "daemon.socket: cannot listen on %s", path);
    else if (chmod(path, 0666) < 0)
        log_errno(-errno, "other users may be unable to read the verdict from %s", path);
    return fd;
}

int listener_url(int fd, bool tls, char url[URL_SIZE]) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return log_errno(-EINVAL, "cannot tell the TCP listener's address");
    text_format(url, URL_SIZE, address.ss_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s",
                tls ? "https" : "http", host, port);
    return 0;
}
