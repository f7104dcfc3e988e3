// Whether a GPU is there, and what the latest inspection said of it.
#pragma once

#include "common/gpu.h"

// A dropout is a GPU's vanishing while its driver stays up. One more than this opens `flapping`.
enum { DROPOUTS_KEPT = 2 };

struct dropout {
    int64_t at;
};

struct presence {
    // These survive a restart.
    bool retired;   // no longer part of the node; its record is kept in case it comes back
    bool displaced; // retired only because a known card has its address: it is still missing
    bool removed;   // missing from the PCI bus too, so `clear` may retire it
    bool missing_in_runtime; // a worker did not find it, though the inspector does
    bool was_listed;         // usable at the last inspection, with no reboot or pause since
    bool unbound; // it left the driver but not the bus: a dropout, unless it goes to vfio
    struct dropout dropouts[DROPOUTS_KEPT]; // oldest first
    int32_t dropout_count;
    char runtime[GPU_NAME_SIZE];

    bool inspected;
    bool identified;  // a working driver has shown the card in its slot, with no pause since
    int32_t found_on; // while pairing: a GPU of the inspection that is on its card, or UNKNOWN
    int32_t inspections_with_job; // in a row, that named a process on it
    enum gpu_access access;
    bool exclusive;
    bool owner_unseen;
    struct gpu_users users;
    char message[MESSAGE_SIZE];
    struct telemetry telemetry;
    int64_t inspected_at;  // on the wall clock
    int64_t thorough_due;  // when it next needs a thorough inspection
    bool had_worker;       // one of our workers was on its card during the inspection
    bool busy_may_be_ours; // so the inspection's "busy" was ignored
};

struct driver {
    struct driver_info info;
    bool inspected;
    bool thorough;      // the latest inspection to begin also takes the slow readings
    bool answered;      // the last inspector gave a whole answer
    int64_t away_since; // UNKNOWN while it answers
};
