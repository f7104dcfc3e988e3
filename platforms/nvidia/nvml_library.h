// NVML's functions, found at run time so that one build runs with or without NVIDIA's driver.
#pragma once

#include <nvml.h>
#include <stdbool.h>

#include "platforms/nvidia/nvml_gpus.h"

// Every driver since 510 has all of these.
#define NVML_FUNCTIONS(X)                                                                          \
    X(Init_v2)                                                                                     \
    X(ErrorString)                                                                                 \
    X(SystemGetDriverVersion)                                                                      \
    X(DeviceGetCount_v2)                                                                           \
    X(DeviceGetHandleByIndex_v2)                                                                   \
    X(DeviceGetPciInfo_v3)                                                                         \
    X(DeviceGetUUID)                                                                               \
    X(DeviceGetName)                                                                               \
    X(DeviceGetSerial)                                                                             \
    X(DeviceGetVbiosVersion)                                                                       \
    X(DeviceGetMinorNumber)                                                                        \
    X(DeviceGetCudaComputeCapability)                                                              \
    X(DeviceGetNumGpuCores)                                                                        \
    X(DeviceGetMigMode)                                                                            \
    X(DeviceGetComputeMode)                                                                        \
    X(DeviceGetComputeRunningProcesses_v3)                                                         \
    X(DeviceGetMPSComputeRunningProcesses_v3)                                                      \
    X(DeviceGetMemoryInfo_v2)                                                                      \
    X(DeviceGetTotalEccErrors)                                                                     \
    X(DeviceGetRemappedRows)                                                                       \
    X(DeviceGetRetiredPages)                                                                       \
    X(DeviceGetRetiredPagesPendingStatus)                                                          \
    X(DeviceGetTemperature)                                                                        \
    X(DeviceGetCurrentClocksThrottleReasons)                                                       \
    X(DeviceGetCurrPcieLinkWidth)                                                                  \
    X(DeviceGetMaxPcieLinkWidth)                                                                   \
    X(DeviceGetPcieReplayCounter)

// The successors of those that CUDA 13 deprecates are missing from drivers still in use.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
struct nvml {
#define X(name) __typeof__(nvml##name) *name; // NOLINT(bugprone-macro-parentheses)
    NVML_FUNCTIONS(X)
#undef X
};
#pragma GCC diagnostic pop

// Loads and initialises the library, or says why not. It stays until the process ends.
bool nvml_start(struct nvml *nvml, struct nvml_excuse *excuse);

// What an error means for the GPUs that NVML then does not offer.
void nvml_explain(const struct nvml *nvml, nvmlReturn_t error, struct nvml_excuse *excuse);
