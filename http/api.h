// What clients can ask of the daemon, as its handlers get it.
#pragma once

#include "history/query.h"
#include "http/reply.h"
#include "monitor/schedule/records.h"
#include "monitor/settings.h"

enum control_command {
    CONTROL_RUN,
    CONTROL_HOLD,
    CONTROL_RELEASE,
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_CLEAR,
    CONTROL_FAIL,
    CONTROL_RECORD,
};

// A POST's body, validated: {"gpus": ["0000:c1:00.0"], "all": false, "owner": "job 7",
// "reason": "…", "seconds": 3600, "level": "quick"}, each optional where the command allows.
struct control {
    enum control_command command;
    struct gpu_names gpus; // empty for all; `clear` and `fail` must say "all" to get that
    char owner[GPU_NAME_SIZE];
    char reason[MESSAGE_SIZE];
    int64_t duration; // of a pause, in µs; UNKNOWN for one that lasts until `resume`
    int64_t wait;     // how long `hold` may wait for its GPUs' retries to end, in µs
    enum level level;
    bool force;
    struct recorded_work work; // of `record`
};

struct http_handlers {
    // A new reference to the status document. The server renders each answer once for each
    // document, so hand it the same one until something changes.
    json_t *(*status)(void *context);
    void (*history)(void *context, const struct history_query *query, struct http_request *request);
    // Only for a peer that may control the daemon. Success is answered with the status document.
    void (*control)(void *context, const struct control *control, struct http_request *request);
    void *context;
};
