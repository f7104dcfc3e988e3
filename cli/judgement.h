// What `check` says: one verdict on a node or some of its GPUs, as a line and an exit status.
#pragma once

#include "cli/document.h"
#include "cli/options.h"

enum { CHECK_LINE_SIZE = 1024 };

// Plain data, so it can cross a pipe.
struct judgement {
    enum state state;
    char reason[32];
    char gpu[GPU_ID_SIZE]; // the first in that state; empty for a verdict on the whole
    int32_t others;        // more GPUs in that state
    char message[2 * MESSAGE_SIZE];
    bool simulated;
};

// With `fresh`, a pass counts only on a GPU that the document marks as freshly probed.
struct judgement judge_status(const json_t *status, const struct gpu_names *gpus, bool fresh);

// Makes the verdict unknown for that reason. A failure stays, and the reason is noted beside it.
void judgement_doubt(struct judgement *judgement, const char *reason, const char *message);

void judgement_line(const struct judgement *judgement, enum consumer consumer,
                    char line[CHECK_LINE_SIZE]);
int judgement_exit_status(const struct judgement *judgement, enum consumer consumer, bool strict);
