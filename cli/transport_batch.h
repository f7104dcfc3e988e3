// Many HTTP requests at once, over TCP. It is in the same module as transport.h.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// As curl's options of those names. A file may be NULL.
struct tls_options {
    const char *cacert, *capath, *cert, *key;
    bool insecure;
};

struct batch_request {
    const char *url; // which may end in a path, to which `path` is added
    const char *path;
    const char *const *query; // "key=value" texts, not yet escaped, and then NULL; may be NULL
};

struct batch_reply {
    const char *error; // why no whole reply came; NULL if one did
    long status;
    FILE *body; // NULL if it is empty
};

struct batch {
    struct batch_request *requests;
    size_t count;
    struct tls_options tls;
    long timeout_ms; // for all of them together
    long max_reply_bytes;
    // Returns true if it has changed `requests[index]`, which is then sent in turn.
    bool (*on_reply)(void *context, size_t index, const struct batch_reply *reply);
    void *context;
};

// Calls `on_reply` for every request, unless it returns a negative errno before it sends any.
int transport_batch(const struct batch *batch);
