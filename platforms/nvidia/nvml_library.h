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
    X(DeviceGetBoardPartNumber)                                                                    \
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

// Older drivers lack some of these, which costs only their readings.
#define NVML_OPTIONAL_FUNCTIONS(X)                                                                 \
    X(DeviceGetFieldValues)                                                                        \
    X(DeviceGetTemperatureThreshold)                                                               \
    X(DeviceGetPowerUsage)                                                                         \
    X(DeviceGetEnforcedPowerLimit)                                                                 \
    X(DeviceGetClockInfo)                                                                          \
    X(DeviceGetNvLinkState)                                                                        \
    X(DeviceValidateInforom)                                                                       \
    X(DeviceGetGraphicsRunningProcesses_v3)                                                        \
    X(DeviceGetActiveVgpus)

// X(name, the type of its answer): optional too, and not in the oldest supported nvml.h.
#define NVML_NEWER_FUNCTIONS(X)                                                                    \
    X(DeviceGetGpuFabricInfoV, struct nvml_fabric)                                                 \
    X(DeviceGetMarginTemperature, struct nvml_margin)                                              \
    X(DeviceGetNumaNodeId, unsigned)                                                               \
    X(DeviceGetSramEccErrorStatus, struct nvml_sram_errors)                                        \
    X(DeviceGetRepairStatus, struct nvml_repairs)                                                  \
    X(DeviceGetUnrepairableMemoryFlag_v1, unsigned)

// Definitions that the oldest supported nvml.h lacks, with the values of CUDA 13.2.
enum nvml_field {
    FIELD_ALL_FLIT_CRC_ERRORS = 38,
    FIELD_ALL_DATA_CRC_ERRORS = 45,
    FIELD_ALL_REPLAYS = 52,
    FIELD_ALL_RECOVERIES = 59,
    FIELD_MEMORY_TEMPERATURE = 82,
    FIELD_LINK_COUNT = 91,
    FIELD_SWITCH_LINK_COUNT = 147,
    FIELD_LINK_REPLAYS = 161,
    FIELD_LINK_RECOVERIES = 162,
    FIELD_LINK_CRC_ERRORS = 163,
    FIELD_LINK_STATE = 165,
    FIELD_NVLINK5_MALFORMED_PACKETS = 206,
    FIELD_NVLINK5_BUFFER_OVERRUNS = 207,
    FIELD_NVLINK5_RECEIVE_ERRORS = 208,
    FIELD_NVLINK5_REMOTE_ERRORS = 209,
    FIELD_NVLINK5_HEADER_ERRORS = 210,
    FIELD_NVLINK5_INTEGRITY_ERRORS = 211,
    FIELD_NVLINK5_FAILED_RECOVERIES = 214,
    FIELD_NVLINK5_RECOVERIES = 215,
    FIELD_NVLINK5_EFFECTIVE_ERRORS = 219,
    FIELD_NVLINK5_EFFECTIVE_BER = 220,
    FIELD_NVLINK5_SYMBOL_ERRORS = 221,
    FIELD_RECOVERY_ACTION = 230,
};

struct nvml_fabric {
    unsigned version;
    unsigned char cluster[16];
    nvmlReturn_t status;
    unsigned clique;
    unsigned char state;
    unsigned health;
};

struct nvml_margin {
    unsigned version;
    int celsius;
};

struct nvml_sram_errors {
    unsigned version;
    unsigned long long counts[11];
    unsigned threshold_exceeded;
};

struct nvml_repairs {
    unsigned version;
    unsigned channel_pending, tpc_pending;
};

// The `version` of one of those structs.
#define NVML_VERSION_OF(answer, number) ((unsigned)sizeof(answer) | (number) << 24)

// CUDA 13 deprecates some of these functions, but drivers still in use lack their replacements.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
struct nvml {
#define X(name) __typeof__(nvml##name) *name; // NOLINT(bugprone-macro-parentheses)
    NVML_FUNCTIONS(X)
    NVML_OPTIONAL_FUNCTIONS(X)
#undef X
#define X(name, answer)                                                                            \
    nvmlReturn_t (*name)(nvmlDevice_t, answer *); // NOLINT(bugprone-macro-parentheses)
    NVML_NEWER_FUNCTIONS(X)
#undef X
};
#pragma GCC diagnostic pop

// Loads and initialises the library, or says why not. It stays until the process ends.
bool nvml_start(struct nvml *nvml, struct nvml_problem *problem);

// Turns an NVML error into an access state and a message for the GPUs that it affects.
void nvml_explain(const struct nvml *nvml, nvmlReturn_t error, struct nvml_problem *problem);

// One GPU. Any query can report that it is lost, needs a reset or has a corrupt InfoROM, so make
// all of them through NVML_ASK, which records that.
struct nvml_gpu {
    const struct nvml *nvml;
    nvmlDevice_t device;
    bool lost, needs_reset, inforom_corrupt;
};

// Records what `answer` says about the GPU itself, and returns it.
nvmlReturn_t nvml_note_status(struct nvml_gpu *gpu, nvmlReturn_t answer);

#define NVML_ASK(gpu, name, ...)                                                                   \
    nvml_note_status(gpu, (gpu)->nvml->name ? (gpu)->nvml->name((gpu)->device, __VA_ARGS__)        \
                                            : NVML_ERROR_FUNCTION_NOT_FOUND)

// Whether `answer` means only that this GPU or driver does not have the query.
static inline bool nvml_lacks(nvmlReturn_t answer) {
    return answer == NVML_ERROR_NOT_SUPPORTED || answer == NVML_ERROR_FUNCTION_NOT_FOUND;
}

// Reads several fields in one call, which the driver can serve together. Each gets its own status.
void nvml_read_fields(struct nvml_gpu *gpu, nvmlFieldValue_t *fields, int count);

// The value of a field that has been read, or NAN.
double nvml_field_number(const nvmlFieldValue_t *field);

// A field's value, or NAN. `link` is for those that each link has.
double nvml_read_field(struct nvml_gpu *gpu, enum nvml_field field, unsigned link);
