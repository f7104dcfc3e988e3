// The GPUs that NVML offers. nvml_gpus.c implements this, or nvml_absent.c in a build that lacks
// NVIDIA's header.
#pragma once

#include "platforms/host/pci.h"

// Why NVML might not offer a GPU that the driver is bound to.
struct nvml_problem {
    enum gpu_access access;
    char message[MESSAGE_SIZE];
};

// Adds those GPUs and the driver's version to `inspection`. Returns false if NVML did not start.
bool nvml_inspect(const struct inspect_request *request, const struct pci_bus *bus,
                  struct platform_inspection *inspection, struct nvml_problem *problem);
