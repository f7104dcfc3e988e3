// Responses with the headers that all of ours carry. Each function returns NULL without memory.
#pragma once

#include <jansson.h>
#include <microhttpd.h>

#include "common/macros.h"

#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"

DEFINE_CLEANUP(struct MHD_Response *, MHD_destroy_response)

// Takes `text`, which is from malloc and may be NULL.
struct MHD_Response *response_take(const char *type, char *text);
// `text` outlives the server.
struct MHD_Response *response_static(const char *type, const char *text);
struct MHD_Response *response_json(const json_t *json);
// {"error": text}
struct MHD_Response *response_error(const char *text);
