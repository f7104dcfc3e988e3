// Reads the sources of `gpuvet fleet`: saved files first, and then all daemons at once.
#pragma once

#include "cli/options.h"
#include "history/query.h"

// What came of one source. Its members are only lent.
struct source_result {
    const char *source;
    const json_t *status; // NULL if it gave none
    const char *error;    // why it gave none
};

struct source_handlers {
    // Returns what is to be passed to `on_history` for this source.
    json_t *(*on_status)(void *context, const struct source_result *result);
    // Only with a query. One of `history` and `error` is NULL.
    void (*on_history)(void *context, json_t *node, const json_t *history, const char *error);
    void *context;
};

// `query` is NULL if no history is wanted. Returns 0, or an exit status after logging why.
int sources_read(const struct options *options, const struct history_query *query,
                 const struct source_handlers *handlers);
