// An NVIDIA GPU's readings. None of these queries samples over time, so none is slow.
#pragma once

#include "platforms/nvidia/nvml_library.h"

// Returns the error of the memory query, which any GPU that is still there can answer.
nvmlReturn_t nvidia_read_telemetry(const struct nvml *nvml, nvmlDevice_t device,
                                   struct readings *readings);
