// A history query, and its conversion from and to URL parameters.
#pragma once

#include "history/window.h"
#include "monitor/settings/gpu_names.h"

enum { DEFAULT_HISTORY_LIMIT = 100, MAX_HISTORY_LIMIT = 10000 };

enum history_list {
    LIST_ROUNDS,
    LIST_EVENTS,
    LIST_FINDINGS,
    LIST_DRIVER_EVENTS,
    LIST_CHANGES,
    LIST_CARDS,
    LIST_TIMELINE, // last, since it is built from the others
    LIST_COUNT,
};

// Routine entries that a query can leave out, so that they do not use up its limit.
enum history_skip { SKIP_GOOD_ROUNDS, SKIP_HOLDS };

extern const struct names history_list_names, history_skip_names;

struct history_query {
    struct gpu_names gpus;     // empty for all
    char owner[GPU_NAME_SIZE]; // only this job's entries; empty for all
    struct window window;
    int32_t limit; // for each list
    uint32_t only; // a bit for each list that is wanted; 0 for all
    uint32_t skip; // a bit for each enum history_skip
    bool remote;   // it came over TCP
};

enum history_parameter {
    PARAMETER_GPU,
    PARAMETER_OWNER,
    PARAMETER_SINCE,
    PARAMETER_UNTIL,
    PARAMETER_LIMIT,
    PARAMETER_ONLY,
    PARAMETER_SKIP,
    PARAMETER_COUNT,
};

extern const struct names history_parameter_names;

// "key=value" for each parameter, not yet escaped.
struct history_pairs {
    char text[PARAMETER_COUNT][sizeof(struct gpu_names) + 16];
};

void history_query_format(const struct history_query *query, struct history_pairs *pairs);

// A value that is NULL or empty is the default. Returns -EINVAL, and says why in `error`.
int history_query_parse(const char *const values[PARAMETER_COUNT], int64_t now,
                        struct history_query *query, char error[MESSAGE_SIZE]);
