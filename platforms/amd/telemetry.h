// An AMD card's readings from sysfs, which its partitions share, and amdgpu's logged events.
#pragma once

#include "common/gpu.h"

// Whether the card says that it is being reset. Only cards with RAS do.
bool amd_is_resetting(const char *folder);

void amd_read_telemetry(const char *folder, const char *arch, struct readings *readings);

// If `line` reports an event, gives the PCI device and all of the event but its time.
bool amdgpu_parse_event(const char *line, char card[GPU_ID_SIZE], struct driver_event *event);
