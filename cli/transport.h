// One HTTP request on a Unix socket. It is a module of its own because libcurl and what that needs
// take several times longer to load than the rest of the program, and `gpuvet run` uses none of it.
#pragma once

#include <stddef.h>

#define TRANSPORT_MODULE "gpuvet-transport.so"

struct exchange {
    const char *socket;
    const char *path;
    const char *const *query; // "key=value" texts, not yet escaped, and then NULL; may be NULL
    const char *body;         // JSON to POST; NULL to GET
    long timeout_ms;

    long status;
    char *reply; // to be freed, also after a failure
    size_t reply_size;
};

// Returns 0 once a whole reply of any status has come, or else a negative errno.
int transport_exchange(struct exchange *exchange);
