// What the command line asks of `gpuvet kubernetes`.
#pragma once

#include <stdbool.h>

// What is tainted for a failed card. TAINT_DEVICES falls back on the node where no rule would work.
enum taint_mode { TAINT_NONE, TAINT_NODE, TAINT_DEVICES };

struct agent_options {
    enum taint_mode taint;
    bool condition; // whether the node's condition is ours to write
    bool lift;      // only remove what we have written, on every node
    const char *kubelet_socket;
};
