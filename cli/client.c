#include "cli/client.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sysexits.h>

#include "cli/document.h"
#include "cli/terminal.h"
#include "cli/transport.h"
#include "common/log.h"
#include "monitor/clock.h"
#include "monitor/workers/program_path.h"

#define DEFAULT_TIMEOUT (30 * SECOND)

enum { HTTP_OK = 200, HTTP_BAD_REQUEST = 400, HTTP_FORBIDDEN = 403, HTTP_NOT_FOUND = 404 };

#define FAIL(client, status, ...)                                                                  \
    ((client)->exit_status = (status), TEXT_FORMAT((client)->error, __VA_ARGS__), NULL)

struct client client_for(const struct options *options, const struct settings *settings) {
    return (struct client){
        .socket = settings->socket,
        .timeout = (GIVEN(options, TIMEOUT) ? options->timeout : DEFAULT_TIMEOUT) +
                   (GIVEN(options, WAIT) ? options->wait : 0),
    };
}

void *client_load_function(struct client *client, const char *name) {
    char path[PATH_MAX] = "";
    worker_program_path(TRANSPORT_MODULE, path);
    void *module = dlopen(path, RTLD_LAZY);
    void *function = module ? dlsym(module, name) : NULL;
    client->broken = !function;
    return function ? function : FAIL(client, EX_UNAVAILABLE, "%s; reinstall gpuvet", dlerror());
}

static json_t *fail_with_errno(struct client *client, int error) {
    if (error == -ENOENT || error == -ECONNREFUSED)
        return FAIL(client, EX_UNAVAILABLE,
                    "no daemon listens on %s; start it with `systemctl start gpuvet`, or probe "
                    "without it with `gpuvet run`",
                    client->socket);
    if (error == -EACCES || error == -EPERM)
        return FAIL(client, EX_NOPERM, "this user may not open %s; try again with sudo",
                    client->socket);
    if (error == -ETIMEDOUT)
        return FAIL(client, EX_UNAVAILABLE,
                    "the daemon did not answer in time; see `journalctl -u gpuvet`, or raise "
                    "--timeout");
    return FAIL(client, EX_UNAVAILABLE,
                "no usable answer on %s (%s); see `journalctl -u gpuvet`, and check daemon.socket",
                client->socket, strerror(-error));
}

static json_t *fail_with_http_status(struct client *client, long status, const char *why) {
    if (!*why)
        return fail_with_errno(client, -EBADMSG);
    if (status == HTTP_FORBIDDEN)
        return FAIL(client, EX_NOPERM, "%s", why);
    const bool misused = status == HTTP_BAD_REQUEST || status == HTTP_NOT_FOUND;
    return FAIL(client, misused ? EX_USAGE : EXIT_FAILURE, "%s", why);
}

// Returns the answer, which is valid only if it has an array under the key `list`.
static json_t *client_request(struct client *client, struct exchange exchange, const char *list) {
    __typeof__(transport_exchange) *send = client_load_function(client, "transport_exchange");
    if (!send)
        return NULL;
    exchange.socket = client->socket;
    exchange.timeout_ms = MIN(MAX(client->timeout / MILLISECOND, 1), INT_MAX);
    const int result = send(&exchange);
    json_auto_t *answer =
        result < 0 ? NULL : json_loadb(exchange.reply, exchange.reply_size, 0, NULL);
    free(exchange.reply);

    if (result < 0)
        return fail_with_errno(client, result);
    if (exchange.status != HTTP_OK)
        return fail_with_http_status(client, exchange.status, text_at(answer, "error"));
    if (!json_is_array(json_object_get(answer, list)))
        return fail_with_errno(client, -EBADMSG);
    return TAKE(answer);
}

json_t *client_status(struct client *client) {
    return client_request(client, (struct exchange){.path = "/api/v1/status"}, "gpus");
}

json_t *client_verdicts(struct client *client) {
    return client_request(client, (struct exchange){.path = "/api/v1/verdicts"}, "gpus");
}

json_t *client_history(struct client *client, const struct history_query *query) {
    struct history_pairs pairs;
    history_query_format(query, &pairs);
    const char *list[PARAMETER_COUNT + 1] = {0};
    for (size_t i = 0; i < PARAMETER_COUNT; i++)
        list[i] = pairs.text[i];
    return client_request(client, (struct exchange){.path = "/api/v1/history", .query = list},
                          "rounds");
}

static bool add_gpus(json_t *body, const struct gpu_names *gpus) {
    json_auto_t *names = json_array();
    for (int32_t i = 0; i < gpus->count; i++)
        if (json_array_append_new(names, json_string(gpus->names[i])) < 0)
            return false;
    return gpus->count == 0 || json_object_set(body, "gpus", names) == 0;
}

json_t *client_control(struct client *client, const char *command, const struct gpu_names *gpus,
                       json_t *body) {
    json_auto_t *owned = body;
    CLEANUP(freep) char *text = add_gpus(owned, gpus) ? json_dumps(owned, JSON_COMPACT) : NULL;
    if (!text)
        return fail_with_errno(client, -ENOMEM);
    char path[32];
    TEXT_FORMAT(path, "/api/v1/%s", command);
    return client_request(client, (struct exchange){.path = path, .body = text}, "gpus");
}

int client_fail(const struct client *client) {
    log_error("%s", client->error);
    return client->exit_status;
}

int client_command(const struct options *options, const struct settings *settings,
                   const char *command, json_t *body,
                   void (*print)(const struct options *options, const json_t *status)) {
    struct client client = client_for(options, settings);
    json_auto_t *status = client_control(&client, command, &options->gpus, body);
    if (!status)
        return client_fail(&client);
    if (*text_at(status, "not_stored"))
        log_warning("it is in force, but is not stored: %s", text_at(status, "not_stored"));
    if (GIVEN(options, JSON))
        print_json(status);
    else
        print(options, status);
    return EXIT_SUCCESS;
}
