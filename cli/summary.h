// What `check` says: one verdict on a node or some of its GPUs, as a line and an exit status.
#pragma once

#include "cli/document.h"
#include "cli/options.h"

enum { CHECK_LINE_SIZE = 1024 };

// Plain data, so it can cross a pipe.
struct summary {
    enum state state;
    char reason[32];
    char gpu[GPU_ID_SIZE]; // the worst one; empty if the verdict is about the whole node
    int32_t others;        // more GPUs in that state
    char message[2 * MESSAGE_SIZE];
    bool simulated;
    bool may_be_hung;    // one of the GPUs has a hang that is unresolved
    bool verdicts_lost;  // the stored ones could not be read
    bool broken_install; // our HTTP client module did not load
};

// Which passes `check` accepts.
struct pass_rules {
    bool fresh;      // only those of GPUs that the document marks as freshly probed
    int64_t max_age; // in µs, or UNKNOWN for the daemon's own limit
    bool for_a_job;  // none on a GPU whose hang is unresolved
};

struct summary summarise(const json_t *status, const struct gpu_names *gpus,
                         const struct pass_rules *rules);

// Makes the verdict unknown for that reason. A failed verdict stays, with the reason appended.
void summary_set_unknown(struct summary *summary, const char *reason, const char *message);

void summary_line(const struct summary *summary, enum consumer consumer,
                  char line[CHECK_LINE_SIZE]);
int summary_exit_status(const struct summary *summary, enum consumer consumer, bool strict);
