#include "cluster/kubernetes/daemon_client.h"

#include "cluster/kubernetes/request.h"
#include "monitor/clock.h"

#define DAEMON_API "http://localhost/api/v1/"

int daemon_get_verdicts(const struct settings *settings, json_t **status,
                        char error[MESSAGE_SIZE]) {
    const struct request request = {.method = "GET",
                                    .url = DAEMON_API "verdicts",
                                    .socket = settings->socket,
                                    .timeout = 5 * SECOND};
    return request_json(&request, NULL, status, error);
}

int daemon_control(const struct settings *settings, const char *command, json_t *body,
                   int64_t timeout, json_t **status, char error[MESSAGE_SIZE]) {
    json_auto_t *owned = body;
    char url[64];
    TEXT_FORMAT(url, DAEMON_API "%s", command);
    const struct request request = {
        .method = "POST", .url = url, .socket = settings->socket, .timeout = timeout};
    return request_json(&request, owned, status, error);
}
