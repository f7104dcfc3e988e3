// One HTTP request: to the API server, the kubelet or the daemon.
#pragma once

#include "common/json.h"
#include "common/text.h"

struct request {
    const char *method;
    const char *url;
    const char *const *query; // "key=value" texts, not yet escaped, and then NULL; may be NULL
    const char *socket;       // a Unix socket to use in place of the URL's host, or NULL
    const char *ca_file;      // for https
    const char *token;        // or NULL
    const char *content_type; // NULL for JSON
    int64_t timeout;          // µs
};

// Sends `body`, which may be NULL, and sets `answer`, which may be too. A failure is explained in
// `error`, and is -EACCES for a 403, -ENOENT for a 404, -EBUSY for a 409, -ETIMEDOUT or -EIO.
int request_json(const struct request *request, const json_t *body, json_t **answer,
                 char error[MESSAGE_SIZE]);

// Calls a gRPC method that takes an empty message. `reply` is to be freed, also after a failure.
int request_grpc(const struct request *request, char **reply, size_t *size,
                 char error[MESSAGE_SIZE]);
