// Listening sockets. Each function returns a descriptor, or logs why not and returns an errno.
#pragma once

#include <stdbool.h>
#include <sys/un.h>

enum { URL_SIZE = 128 };

// `address` is HOST:PORT, [IPV6]:PORT, or :PORT for every address.
int listener_open_tcp(const char *address);

// Anyone may connect. Replaces a socket that a dead daemon left, and nothing else.
int listener_open_unix(const char *path);

// Removes the file if it is a socket, of any type, that no process has open.
void listener_remove_stale_socket(const struct sockaddr_un *address);

// The URL of a TCP listener, with the port that it really has. Returns 0 or an errno.
int listener_url(int fd, bool tls, char url[URL_SIZE]);
