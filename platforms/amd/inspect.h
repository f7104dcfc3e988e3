// Inspection from KFD's topology, sysfs and the journal.
#pragma once

#include "platforms/host/inspection.h"

void amd_inspect(const struct inspect_request *request, struct platform_inspection *inspection);
