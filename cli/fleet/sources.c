#include "cli/fleet/sources.h"

#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/document.h"
#include "cli/saved_status.h"
#include "cli/terminal.h"
#include "common/log.h"

#define DEFAULT_TIMEOUT (10 * SECOND)

// The status of 128 GPUs has about 3 MiB.
enum { MAX_REPLY_BYTES = 8 << 20, HTTP_OK = 200, HTTP_BAD_REQUEST = 400, URL_SIZE = 512 };

struct daemon_source {
    const char *source;
    char url[URL_SIZE];
    json_t *node; // set once its status has come
};

struct reading {
    const struct source_handlers *handlers;
    const char *const *history_query; // NULL if none is wanted
    struct daemon_source *daemons;
    struct batch_request *requests;
    size_t done, total;
};

static void count_one_done(struct reading *reading) {
    if (!is_terminal(STDERR_FILENO))
        return;
    if (++reading->done < reading->total)
        fprintf(stderr, "\r\033[K%zu of %zu sources read", reading->done, reading->total);
    else
        fputs("\r\033[K", stderr);
}

static bool has_scheme(const char *source) {
    return strncasecmp(source, "http://", 7) == 0 || strncasecmp(source, "https://", 8) == 0;
}

static bool is_daemon(const char *source) {
    const char *port = strrchr(source, ':');
    const bool is_address = port && port > source && port[1] &&
                            !port[1 + strspn(port + 1, DIGITS)] && !strchr(source, '/');
    return has_scheme(source) || (is_address && access(source, F_OK) < 0);
}

// People paste the address of a page or a route too, which leaves the daemon's own once it is cut.
static void make_url(const char *source, const struct tls_options *tls, char url[URL_SIZE]) {
    static const char *const routes[] = {"/", "/api/v1/status", "/api/v1/verdicts", "/metrics",
                                         "/health"};
    const bool use_tls = tls->cacert || tls->capath || tls->cert || tls->insecure;
    const char *scheme = use_tls ? "https://" : "http://";
    text_format(url, URL_SIZE, "%s%s", has_scheme(source) ? "" : scheme, source);
    url[strcspn(url, "?#")] = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
        const size_t length = strlen(url), ending = strlen(routes[i]);
        if (length > ending && strcmp(url + length - ending, routes[i]) == 0 &&
            url[length - ending - 1] != '/')
            url[length - ending] = '\0';
    }
}

static void read_file(struct reading *reading, const char *path) {
    char error[MESSAGE_SIZE] = "";
    json_auto_t *status = saved_status_load(path, error);
    if (!status && !strpbrk(path, "/") && access(path, F_OK) < 0)
        TEXT_SET(error, "there is no such file; name a daemon as HOST:PORT or by its URL");
    const struct source_handlers *handlers = reading->handlers;
    json_t *node =
        handlers->on_status(handlers->context, &(struct source_result){path, status, error});
    if (node && reading->history_query)
        handlers->on_history(handlers->context, node, NULL, "a saved file has no history");
    count_one_done(reading);
}

// Whether the reply is a whole one with status 200 and a body. If not, `error` says why.
static bool reply_is_usable(const struct batch_reply *reply, char error[MESSAGE_SIZE]) {
    if (reply->error) {
        text_format(error, MESSAGE_SIZE, "%s", reply->error);
        return false;
    }
    if (reply->status == HTTP_OK && reply->body)
        return true;
    json_auto_t *body = reply->body ? json_loadf(reply->body, 0, NULL) : NULL;
    text_format(error, MESSAGE_SIZE, "it answered with HTTP status %ld%s%s", reply->status,
                *text_at(body, "error") ? ": " : " and no status of gpuvet's",
                text_at(body, "error"));
    return false;
}

static void handle_history(const struct source_handlers *handlers, json_t *node,
                           const struct batch_reply *reply) {
    char error[MESSAGE_SIZE] = "its answer is not a history";
    json_auto_t *history = reply_is_usable(reply, error) ? json_loadf(reply->body, 0, NULL) : NULL;
    const bool valid = json_is_array(json_object_get(history, "rounds"));
    // We have checked the query ourselves, so only a daemon that lacks a part of it refuses it.
    if (!reply->error && reply->status == HTTP_BAD_REQUEST)
        TEXT_SET(error, "its gpuvetd is too old to be asked about a job or a time; upgrade it");
    handlers->on_history(handlers->context, node, valid ? history : NULL, valid ? NULL : error);
}

static bool on_reply(void *context, size_t index, const struct batch_reply *reply) {
    struct reading *reading = context;
    struct daemon_source *daemon = &reading->daemons[index];
    if (daemon->node) {
        handle_history(reading->handlers, daemon->node, reply);
    } else {
        char error[MESSAGE_SIZE] = "";
        json_auto_t *status =
            reply_is_usable(reply, error) ? saved_status_parse(reply->body, error) : NULL;
        daemon->node = reading->handlers->on_status(
            reading->handlers->context, &(struct source_result){daemon->source, status, error});
        if (daemon->node && reading->history_query) {
            reading->requests[index].path = "/api/v1/history";
            reading->requests[index].query = reading->history_query;
            return true;
        }
    }
    count_one_done(reading);
    return false;
}

static int ask_daemons(struct reading *reading, size_t count, const struct options *options) {
    struct client client = {0};
    __typeof__(transport_batch) *send = client_load_function(&client, "transport_batch");
    if (!send)
        return client_fail(&client);
    const int64_t timeout = GIVEN(options, TIMEOUT) ? options->timeout : DEFAULT_TIMEOUT;
    const int result = send(&(struct batch){
        .requests = reading->requests,
        .count = count,
        .tls = options->tls,
        .timeout_ms = min64(timeout, DAY) / MILLISECOND,
        .max_reply_bytes = MAX_REPLY_BYTES,
        .on_reply = on_reply,
        .context = reading,
    });
    if (result < 0)
        log_errno(result, "cannot ask the daemons");
    return result < 0 ? EX_OSERR : 0;
}

// `$(cat FILE)` keeps the byte order mark and the carriage returns of a list made on Windows.
static const char *trim_source(char *source) {
    for (size_t length = strlen(source); length > 0 && source[length - 1] == '\r'; length--)
        source[length - 1] = '\0';
    return source + file_mark_length(source);
}

// Notes the daemon or file in `seen`. One that counted twice could shift its model's median.
static bool is_repeated(json_t *seen, const char *name, bool is_file) {
    CLEANUP(freep) char *path = is_file ? realpath(name, NULL) : NULL;
    const bool repeated = json_object_get(seen, path ?: name);
    json_object_set_new_nocheck(seen, path ?: name, json_true());
    return repeated;
}

int sources_read(const struct options *options, const struct history_query *query,
                 const struct source_handlers *handlers) {
    struct history_pairs pairs;
    const char *pair_list[PARAMETER_COUNT + 1] = {0};
    for (size_t i = 0; query && i < PARAMETER_COUNT; i++)
        pair_list[i] = pairs.text[i];
    if (query)
        history_query_format(query, &pairs);

    const size_t total = (size_t)options->operand_count;
    CLEANUP(freep) struct daemon_source *daemons = calloc(total, sizeof *daemons);
    CLEANUP(freep) struct batch_request *requests = calloc(total, sizeof *requests);
    if (!daemons || !requests) {
        log_errno(-ENOMEM, "cannot read %zu sources", total);
        return EX_OSERR;
    }
    struct reading reading = {handlers, query ? pair_list : NULL, daemons, requests,
                              .total = total};
    size_t count = 0;
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < total; i++) {
        struct daemon_source *daemon = &daemons[count];
        const char *source = daemon->source = trim_source(options->operands[i]);
        const bool is_file = !is_daemon(source);
        if (!is_file)
            make_url(source, &options->tls, daemon->url);
        if (!*source || is_repeated(seen, is_file ? source : daemon->url, is_file))
            count_one_done(&reading);
        else if (is_file)
            read_file(&reading, source);
        else
            requests[count++] = (struct batch_request){daemon->url, .path = "/api/v1/status"};
    }
    return count > 0 ? ask_daemons(&reading, count, options) : 0;
}
