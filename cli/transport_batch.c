#include "cli/transport_batch.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

#include "common/macros.h"

// A transfer has a socket and a file, and two more descriptors while its host is looked up.
enum { MAX_ACTIVE = 2048, FILES_PER_TRANSFER = 4, OTHER_FILES = 32 };

struct transfer {
    const struct batch *batch;
    size_t index;
    CURL *curl; // NULL unless it is under way
    CURLU *url;
    FILE *body; // on disk, since a thousand replies may be arriving together
    char error[CURL_ERROR_SIZE], write_error[CURL_ERROR_SIZE];
};

DEFINE_CLEANUP(CURLM *, curl_multi_cleanup)

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Silent hosts keep their transfers until the end, so we need as many as we may have.
static size_t raise_transfer_limit(void) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    const struct rlimit most = {files.rlim_max, files.rlim_max};
    const rlim_t limit = setrlimit(RLIMIT_NOFILE, &most) == 0 ? files.rlim_max : files.rlim_cur;
    return limit < OTHER_FILES + FILES_PER_TRANSFER
               ? 1
               : MIN((limit - OTHER_FILES) / FILES_PER_TRANSFER, MAX_ACTIVE);
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context) {
    struct transfer *transfer = context;
    if (!transfer->body)
        transfer->body = tmpfile();
    if (transfer->body &&
        ftell(transfer->body) + (long)(size * count) > transfer->batch->max_reply_bytes) {
        snprintf(transfer->write_error, sizeof transfer->write_error, "its answer is over %ld MiB",
                 transfer->batch->max_reply_bytes >> 20);
        return 0;
    }
    if (transfer->body && fwrite(bytes, size, count, transfer->body) == count &&
        fflush(transfer->body) == 0)
        return count;
    snprintf(transfer->write_error, sizeof transfer->write_error,
             "cannot keep its answer in " P_tmpdir ": %s", strerror(errno));
    return 0;
}

static bool set_url(CURLU *url, const struct batch_request *request) {
    CLEANUP(freep) char *whole = NULL;
    if (asprintf(&whole, "%s%s", request->url, request->path) < 0) {
        whole = NULL;
        return false;
    }
    if (curl_url_set(url, CURLUPART_URL, whole, 0))
        return false;
    for (const char *const *pair = request->query; pair && *pair; pair++)
        if (curl_url_set(url, CURLUPART_QUERY, *pair, CURLU_APPENDQUERY | CURLU_URLENCODE))
            return false;
    return true;
}

static void set_tls_options(CURL *curl, const struct tls_options *tls) {
    if (tls->cacert)
        curl_easy_setopt(curl, CURLOPT_CAINFO, tls->cacert);
    // With a CA of the site's own, the system's would only be loaded again for each connection.
    if (tls->cacert || tls->capath)
        curl_easy_setopt(curl, CURLOPT_CAPATH, tls->capath);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, tls->cert);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, tls->key);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, tls->insecure ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, tls->insecure ? 0L : 2L);
}

// Returns NULL once it is under way, or else why it is not.
static const char *transfer_start(CURLM *multi, struct transfer *transfer) {
    transfer->url = curl_url();
    CURL *curl = transfer->curl = curl_easy_init();
    if (!transfer->url || !curl)
        return strerror(ENOMEM);
    if (!set_url(transfer->url, &transfer->batch->requests[transfer->index]))
        return "it is not a valid address";
    curl_easy_setopt(curl, CURLOPT_CURLU, transfer->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); // a cluster's proxy is for the way out of it
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->error);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); // do not wait for a name server at the end
#endif
    set_tls_options(curl, &transfer->batch->tls);
    return curl_multi_add_handle(multi, curl) ? strerror(ENOMEM) : NULL;
}

// Hands over the reply, or `error`. Returns true if another request is wanted.
static bool transfer_finish(CURLM *multi, struct transfer *transfer, const char *error) {
    struct batch_reply reply = {.error = error, .body = transfer->body};
    if (transfer->curl) {
        curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &reply.status);
        curl_multi_remove_handle(multi, transfer->curl);
    }
    if (reply.body)
        rewind(reply.body);
    const bool again = transfer->batch->on_reply(transfer->batch->context, transfer->index, &reply);
    if (reply.body)
        fclose(reply.body);
    curl_easy_cleanup(transfer->curl);
    curl_url_cleanup(transfer->url);
    *transfer = (struct transfer){.batch = transfer->batch, .index = transfer->index};
    return again;
}

// Returns false if it could not be started, which has then been reported.
static bool transfer_send(CURLM *multi, struct transfer *transfer) {
    const char *error;
    while ((error = transfer_start(multi, transfer)))
        if (!transfer_finish(multi, transfer, error))
            return false;
    return true;
}

// Hands over one reply that has come, and returns false if there is none.
static bool handle_one_reply(CURLM *multi, size_t *active) {
    int queued = 0;
    const CURLMsg *message = curl_multi_info_read(multi, &queued);
    if (!message)
        return false;
    struct transfer *transfer = NULL;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    const CURLcode code = message->data.result;
    const char *error = *transfer->write_error ? transfer->write_error
                        : *transfer->error     ? transfer->error
                                               : curl_easy_strerror(code);
    if (!transfer_finish(multi, transfer, code == CURLE_OK ? NULL : error) ||
        !transfer_send(multi, transfer))
        --*active;
    return true;
}

int transport_batch(const struct batch *batch) {
    CLEANUP(curl_multi_cleanupp) CURLM *multi = curl_multi_init();
    CLEANUP(freep) struct transfer *transfers = calloc(batch->count, sizeof *transfers);
    if (!multi || !transfers)
        return -ENOMEM;
    for (size_t i = 0; i < batch->count; i++)
        transfers[i] = (struct transfer){.batch = batch, .index = i};

    const size_t most_active = raise_transfer_limit();
    const long deadline = now_ms() + batch->timeout_ms;
    size_t started = 0, active = 0;
    for (long left = batch->timeout_ms; left > 0 && (started < batch->count || active > 0);
         left = deadline - now_ms()) {
        while (started < batch->count && active < most_active)
            active += transfer_send(multi, &transfers[started++]);
        int running = 0;
        curl_multi_perform(multi, &running);
        // One at a time: parsing all would leave the network unread, and make other replies late.
        if (!handle_one_reply(multi, &active) && active > 0)
            curl_multi_poll(multi, NULL, 0, (int)MIN(left, 1000), NULL);
    }

    while (handle_one_reply(multi, &active))
        continue;
    for (size_t i = 0; i < batch->count; i++)
        if (transfers[i].curl || i >= started)
            transfer_finish(multi, &transfers[i],
                            i < started ? "no answer in time"
                                        : "there was no time left to ask it; raise --timeout");
    return 0;
}
