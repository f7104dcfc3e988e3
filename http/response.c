#include "http/response.h"

#include <string.h>

// The page shows text from drivers and users: even if some became markup, it could do nothing.
#define CONTENT_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

static struct MHD_Response *with_headers(struct MHD_Response *response, const char *type) {
    if (!response)
        return NULL;
    if (MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type) &&
        MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store") &&
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff") &&
        MHD_add_response_header(response, "Content-Security-Policy", CONTENT_POLICY))
        return response;
    MHD_destroy_response(response);
    return NULL;
}

struct MHD_Response *response_take(const char *type, char *text) {
    if (!text)
        return NULL;
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(strlen(text), text, free);
    if (!response)
        free(text);
    return with_headers(response, type);
}

struct MHD_Response *response_static(const char *type, const char *text) {
    return with_headers(
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT), type);
}

struct MHD_Response *response_json(const json_t *json) {
    // With all 17 digits, 0.27 would come out as 0.27000000000000002.
    return response_take(TYPE_JSON, json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15)));
}

struct MHD_Response *response_error(const char *text) {
    json_auto_t *body = json_pack("{s:s}", "error", text);
    return response_json(body);
}
