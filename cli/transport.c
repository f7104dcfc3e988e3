#include "cli/transport.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>

#include "common/macros.h"

enum { MAX_REPLY_BYTES = 64 * 1024 * 1024 };

typedef struct curl_slist header_list;
DEFINE_CLEANUP(CURL *, curl_easy_cleanup)
DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(header_list *, curl_slist_free_all)

static size_t on_reply(char *bytes, size_t size, size_t count, void *reply) {
    return ftell(reply) > MAX_REPLY_BYTES ? 0 : fwrite(bytes, size, count, reply);
}

static CURLU *make_url(const struct exchange *exchange) {
    CLEANUP(curl_url_cleanupp) CURLU *url = curl_url();
    if (!url || curl_url_set(url, CURLUPART_URL, "http://localhost", 0) ||
        curl_url_set(url, CURLUPART_PATH, exchange->path, 0))
        return NULL;
    for (const char *const *pair = exchange->query; pair && *pair; pair++)
        if (curl_url_set(url, CURLUPART_QUERY, *pair, CURLU_APPENDQUERY | CURLU_URLENCODE))
            return NULL;
    return TAKE(url);
}

static int to_errno(CURL *curl, CURLcode code) {
    long error = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &error);
    switch (code) {
    case CURLE_OK:
        return 0;
    case CURLE_OPERATION_TIMEDOUT:
        return -ETIMEDOUT;
    case CURLE_COULDNT_CONNECT:
        return error > 0 ? (int)-error : -ECONNREFUSED;
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return -ECONNRESET;
    default:
        return -EBADMSG;
    }
}

int transport_exchange(struct exchange *exchange) {
    CLEANUP(curl_url_cleanupp) CURLU *url = make_url(exchange);
    CLEANUP(curl_slist_free_allp)
    header_list *headers = curl_slist_append(NULL, "Content-Type: application/json");
    CLEANUP(curl_easy_cleanupp) CURL *curl = curl_easy_init();
    if (!url || !headers || !curl ||
        curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, exchange->socket) ||
        curl_easy_setopt(curl, CURLOPT_PROXY, "")) // whatever http_proxy and its like say
        return -ENOMEM;
    FILE *reply = open_memstream(&exchange->reply, &exchange->reply_size);
    if (!reply)
        return -ENOMEM;

    curl_easy_setopt(curl, CURLOPT_CURLU, url);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, exchange->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    if (exchange->body) {
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->body);
    }
    const int result = to_errno(curl, curl_easy_perform(curl));
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->status);
    return fclose(reply) == 0 ? result : -ENOMEM;
}
