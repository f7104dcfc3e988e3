// The table that a card's firmware publishes in sysfs as gpu_metrics.
#pragma once

#include "common/telemetry.h"

// Adds the values of the table in `folder` to `readings`, if we know its version. Throttling
// reasons are read only on Instinct, since Radeons report some while idle.
void amd_read_gpu_metrics(const char *folder, bool instinct, struct readings *readings);
