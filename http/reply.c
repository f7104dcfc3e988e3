#include "http/reply.h"

#include "http/connections.h"
#include "http/response.h"

void http_reply_json(struct http_request *request, json_t *body) {
    request_answer_once(request, MHD_HTTP_OK, response_json(body));
    json_decref(body);
}

void http_reply_json_text(struct http_request *request, char *body) {
    request_answer_once(request, MHD_HTTP_OK, response_take(TYPE_JSON, body));
}

void http_reply_error(struct http_request *request, unsigned status, const char *format, ...) {
    char text[2 * MESSAGE_SIZE];
    TEXT_FORMAT_VARARGS(text, sizeof text, format);
    request_answer_once(request, status, response_error(text));
}
