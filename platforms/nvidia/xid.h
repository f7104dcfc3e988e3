// Xids: the errors that NVIDIA's driver writes to the kernel's log.
#pragma once

#include "common/gpu.h"

// Fills all of `event` but its time.
void xid_describe(int xid, const char *text, struct driver_event *event);

// If `line` reports an Xid, gives the PCI device and all of the event but its time.
bool xid_parse(const char *line, char card[GPU_ID_SIZE], struct driver_event *event);
