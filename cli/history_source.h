// Where `history` and `report` get their data: from the daemon or, if none answers, from its files.
#pragma once

#include "cli/client.h"
#include "history/query.h"

#define NO_SUCH_GPU "no GPU is or was called \"%s\"; `gpuvet status` lists those that are here"

// When a function here returns false or NULL, `client` holds the error and the exit status.
struct history_source {
    struct client client;
    const struct settings *settings;
    struct history_query query; // from the options
    bool from_files;
};

bool history_source_open(struct history_source *source, const struct options *options,
                         const struct settings *settings);

// Gets the status with `ask`. If no daemon answers, builds it from the stored verdicts, and later
// queries read the history file directly.
json_t *history_source_read_status(struct history_source *source,
                                   json_t *(*ask)(struct client *client));
json_t *history_source_query(struct history_source *source, const struct history_query *query);

// Why an answer from an earlier release does not answer the query, or NULL if it does.
const char *history_explain_unanswered(const json_t *history, const struct history_query *query);
