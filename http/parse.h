// What clients send: the body of a control request, the query of a history request, and times.
// On bad input the first two return -EINVAL and say why in `error`.
#pragma once

#include "http/server.h"

enum { DEFAULT_HISTORY_LIMIT = 100, MAX_HISTORY_LIMIT = 10000 };

extern const struct names control_command_names;

int control_parse(enum control_command command, const char *body, size_t size,
                  struct control *control, char error[MESSAGE_SIZE]);

// Applies one parameter to `query`. `now` is in µs since the epoch.
int history_query_set(struct history_query *query, const char *key, const char *value, int64_t now,
                      char error[MESSAGE_SIZE]);

// An RFC 3339 time as µs since the epoch, to the second, or -EINVAL.
int64_t rfc3339_parse(const char *text);
