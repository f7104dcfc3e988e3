// Inspection from NVML, the PCI bus and the journal.
#pragma once

#include "platforms/host/inspection.h"

void nvidia_inspect(const struct inspect_request *request, struct platform_inspection *inspection);
