// Whether a worker may open an NVIDIA GPU: its modes, its device files and who is using it.
#pragma once

#include "platforms/nvidia/nvml_library.h"

// Needs the GPU's identity and readings.
void nvidia_check_access(struct nvml_gpu *device, const struct inspect_request *request,
                         struct gpu_inspection *gpu);
