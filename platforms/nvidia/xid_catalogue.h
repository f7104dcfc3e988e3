// What each Xid means for a GPU's health.
#pragma once

#include "common/telemetry.h"

enum { XID_RECOVERY_ACTION = 154 };

struct xid_impact {
    enum severity severity;
    enum action action;
};

// `text` is what follows the number in the log, on which some meanings depend.
struct xid_impact xid_look_up(int xid, const char *text);
struct xid_impact sxid_look_up(int sxid, const char *text);

// For a recovery action, which Xid 154 and NVML number alike.
struct xid_impact xid_recovery_action(unsigned long action);
