// A TCP or Unix socket endpoint: libmicrohttpd on the event loop, with limits on connections
// and time. Each has its own connections, so that many clients on one cannot starve the other.
#pragma once

#include "http/connections.h"

enum { MAX_LISTENERS = 8 };

struct endpoint;

int endpoint_new(sd_event *loop, const struct endpoint_options *options,
                 struct endpoint **endpoint);
void endpoint_free(struct endpoint *endpoint);

// Takes the listening socket `fd`.
int endpoint_listen(struct endpoint *endpoint, int fd);
