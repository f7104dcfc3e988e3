// Whether a GPU is there, and what the latest inspection said of it.
#pragma once

#include "common/gpu.h"

// One less than makes a card `flapping`.
enum { VANISHINGS_KEPT = 2 };

struct vanishing {
    int64_t at;
};

struct presence {
    // These survive a restart.
    bool retired;       // taken out of the node, and remembered in case it comes back
    bool removed;       // not even on the bus, so that `clear` may forget it
    bool runtime_lacks; // it is missing for a worker, whatever an inspection says
    bool in_sight;      // its driver had it at the last inspection, with no reboot or pause since
    bool let_go;        // the driver has dropped it, and only its return shows whether on purpose
    struct vanishing vanishings[VANISHINGS_KEPT]; // oldest first
    int32_t vanishing_count;
    char runtime[GPU_NAME_SIZE];

    bool inspected;
    enum gpu_access access;
    bool exclusive;
    bool owner_unseen;
    char message[MESSAGE_SIZE];
    struct telemetry telemetry;
    int64_t inspected_at;  // on the wall clock
    bool overlapped;       // a worker of ours was on its card meanwhile
    bool busy_may_be_ours; // and may be what made it look busy
};

struct driver {
    struct driver_info info;
    bool inspected;
    bool answered;      // the last inspector gave a whole answer
    int64_t away_since; // UNKNOWN while it answers
};
