// Inspection from the simulated node's file.
#pragma once

#include "platforms/host/inspection.h"

void sim_inspect(const struct inspect_request *request, struct platform_inspection *inspection);
