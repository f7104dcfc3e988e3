// Requests to the node's daemon. Each fails as `request_json` does.
#pragma once

#include "common/json.h"
#include "monitor/settings.h"

int daemon_get_verdicts(const struct settings *settings, json_t **status, char error[MESSAGE_SIZE]);

// Takes the reference to `body`. `timeout` is in µs, and `status` may be NULL.
int daemon_control(const struct settings *settings, const char *command, json_t *body,
                   int64_t timeout, json_t **status, char error[MESSAGE_SIZE]);
