#include "cluster/kubernetes/request.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "monitor/clock.h"

enum { MAX_REPLY_BYTES = 64 * 1024 * 1024 };
enum { HTTP_REDIRECT = 300, HTTP_FORBIDDEN = 403, HTTP_NOT_FOUND = 404, HTTP_CONFLICT = 409 };

#define FAIL(code, error, ...) (text_format(error, MESSAGE_SIZE, __VA_ARGS__), -(code))

typedef struct curl_slist header_list;
DEFINE_CLEANUP(CURL *, curl_easy_cleanup)
DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(header_list *, curl_slist_free_all)

struct transfer {
    const char *body; // or NULL
    size_t body_size;
    long http_version;

    long status;
    char **reply;
    size_t *reply_size;
};

static size_t on_reply(char *bytes, size_t size, size_t count, void *reply) {
    return ftell(reply) > MAX_REPLY_BYTES ? 0 : fwrite(bytes, size, count, reply);
}

static CURLU *make_url(const struct request *request) {
    CLEANUP(curl_url_cleanupp) CURLU *url = curl_url();
    if (!url || curl_url_set(url, CURLUPART_URL, request->url, 0))
        return NULL;
    for (const char *const *pair = request->query; pair && *pair; pair++)
        if (curl_url_set(url, CURLUPART_QUERY, *pair, CURLU_APPENDQUERY | CURLU_URLENCODE))
            return NULL;
    return TAKE(url);
}

static bool set_destination(CURL *curl, const struct request *request) {
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout / MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    // The token goes only to a server that the cluster's own CA vouches for, and through no proxy.
    return !curl_easy_setopt(curl, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(curl, CURLOPT_CAPATH, NULL) &&
           !curl_easy_setopt(curl, CURLOPT_CAINFO, request->ca_file) &&
           !curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->token) &&
           !curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, request->socket) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
}

static int perform(const struct request *request, struct transfer *transfer,
                   char error[MESSAGE_SIZE]) {
    const char *peer = request->socket ?: request->url;
    char type[96];
    TEXT_FORMAT(type, "Content-Type: %s", request->content_type ?: "application/json");
    CLEANUP(curl_url_cleanupp) CURLU *url = make_url(request);
    CLEANUP(curl_slist_free_allp) header_list *headers = curl_slist_append(NULL, type);
    CLEANUP(curl_easy_cleanupp) CURL *curl = curl_easy_init();
    // gRPC requires this header, and to HTTP/1.1 it does no harm.
    const bool has_headers = headers && curl_slist_append(headers, "TE: trailers");
    FILE *reply = url && has_headers && curl && set_destination(curl, request)
                      ? open_memstream(transfer->reply, transfer->reply_size)
                      : NULL;
    if (!reply)
        return FAIL(EIO, error, "cannot make a request to %s", peer);

    curl_easy_setopt(curl, CURLOPT_CURLU, url);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, transfer->http_version);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    if (transfer->body) {
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)transfer->body_size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer->body);
    }
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    if (fclose(reply) != 0)
        code = CURLE_OUT_OF_MEMORY;
    return code == CURLE_OK ? 0
                            : FAIL(code == CURLE_OPERATION_TIMEDOUT ? ETIMEDOUT : EIO, error,
                                   "%s: %s", peer, curl_easy_strerror(code));
}

static int status_to_errno(long status) {
    switch (status) {
    case HTTP_FORBIDDEN:
        return EACCES;
    case HTTP_NOT_FOUND:
        return ENOENT;
    case HTTP_CONFLICT:
        return EBUSY;
    default:
        return EIO;
    }
}

int request_json(const struct request *request, const json_t *body, json_t **answer,
                 char error[MESSAGE_SIZE]) {
    CLEANUP(freep) char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    CLEANUP(freep) char *reply = NULL;
    size_t size = 0;
    struct transfer transfer = {text, text ? strlen(text) : 0, CURL_HTTP_VERSION_1_1,
                                .reply = &reply, .reply_size = &size};
    const int result = perform(request, &transfer, error);
    if (result < 0)
        return result;

    json_auto_t *json = json_loadb(reply, size, 0, NULL);
    // The API server gives its cause as "message", and the daemon as "error".
    if (transfer.status >= HTTP_REDIRECT)
        return FAIL(status_to_errno(transfer.status), error, "%s %s: %ld %s%s", request->method,
                    request->url, transfer.status, text_at(json, "message"),
                    text_at(json, "error"));
    if (!json_is_object(json))
        return FAIL(EIO, error, "%s %s: the answer is not JSON", request->method, request->url);
    if (answer)
        *answer = TAKE(json);
    return 0;
}

int request_grpc(const struct request *request, char **reply, size_t *size,
                 char error[MESSAGE_SIZE]) {
    static const char empty_message[5] = {0};
    struct request call = *request;
    call.method = "POST";
    call.content_type = "application/grpc";
    struct transfer transfer = {empty_message, sizeof empty_message,
                                CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE, .reply = reply,
                                .reply_size = size};
    return perform(&call, &transfer, error);
}
