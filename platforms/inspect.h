// Each platform's entry point for inspection, which finds its driver, its GPUs and their readings.
#pragma once

#include "platforms/host/inspection.h"

typedef void platform_inspector(const struct inspect_request *request,
                                struct platform_inspection *inspection);

platform_inspector amd_inspect;    // from KFD's topology, sysfs and the journal
platform_inspector nvidia_inspect; // from NVML, the PCI bus and the journal
platform_inspector sim_inspect;    // from the simulated node's file
