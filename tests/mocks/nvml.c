// A libnvidia-ml that answers from the JSON file that MOCK_NVML names. An answer is a text or a
// list of numbers; a bare number is the error to return, and an absent one is "not supported".
#include <jansson.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *node;

static json_t *answer(nvmlDevice_t device, const char *key) {
    return json_object_get((json_t *)device, key);
}

static nvmlReturn_t status(nvmlDevice_t device, const char *key) {
    const json_t *found = answer(device, key);
    return found ? (nvmlReturn_t)json_integer_value(found) : NVML_ERROR_NOT_SUPPORTED;
}

static unsigned long long wide(nvmlDevice_t device, const char *key, size_t at) {
    return (unsigned long long)json_integer_value(json_array_get(answer(device, key), at));
}

static unsigned number(nvmlDevice_t device, const char *key, size_t at) {
    return (unsigned)wide(device, key, at);
}

#define TEXT_QUERY(name, key)                                                                      \
    nvmlReturn_t name(nvmlDevice_t device, char *text, unsigned size) {                            \
        if (!status(device, key))                                                                  \
            snprintf(text, size, "%s", json_string_value(answer(device, key)));                    \
        return status(device, key);                                                                \
    }

#define NUMBER_QUERY(name, type, key)                                                              \
    nvmlReturn_t name(nvmlDevice_t device, __typeof__(type) *value) {                              \
        *value = (type)wide(device, key, 0);                                                       \
        return status(device, key);                                                                \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
TEXT_QUERY(nvmlDeviceGetUUID, "uuid")
TEXT_QUERY(nvmlDeviceGetName, "name")
TEXT_QUERY(nvmlDeviceGetSerial, "serial")
TEXT_QUERY(nvmlDeviceGetBoardPartNumber, "part")
TEXT_QUERY(nvmlDeviceGetVbiosVersion, "vbios")
NUMBER_QUERY(nvmlDeviceGetMinorNumber, unsigned, "minor")
NUMBER_QUERY(nvmlDeviceGetNumGpuCores, unsigned, "cores")
NUMBER_QUERY(nvmlDeviceGetComputeMode, nvmlComputeMode_t, "mode")
NUMBER_QUERY(nvmlDeviceGetRetiredPagesPendingStatus, nvmlEnableState_t, "retiring")
NUMBER_QUERY(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, "throttle")
NUMBER_QUERY(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "width")
NUMBER_QUERY(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "max_width")
NUMBER_QUERY(nvmlDeviceGetPcieReplayCounter, unsigned, "replays")
NUMBER_QUERY(nvmlDeviceGetPowerUsage, unsigned, "milliwatts")
NUMBER_QUERY(nvmlDeviceGetEnforcedPowerLimit, unsigned, "milliwatt_limit")
NUMBER_QUERY(nvmlDeviceGetNumaNodeId, unsigned, "numa_node")

nvmlReturn_t nvmlInit_v2(void) {
    node = json_load_file(getenv("MOCK_NVML"), 0, NULL);
    puts("vendor libraries print things");
    return (nvmlReturn_t)json_integer_value(json_object_get(node, "init"));
}

const char *nvmlErrorString(nvmlReturn_t error) {
    static _Thread_local char text[32];
    snprintf(text, sizeof text, "error %d", (int)error);
    return text;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size) {
    snprintf(version, size, "580.1");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    *count = (unsigned)json_array_size(json_object_get(node, "gpus"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)json_array_get(json_object_get(node, "gpus"), index);
    return status(*device, "handle");
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    *pci = (nvmlPciInfo_t){.domain = number(device, "pci", 0),
                           .bus = number(device, "pci", 1),
                           .device = number(device, "pci", 2)};
    if (answer(device, "bus_id"))
        snprintf(pci->busId, sizeof pci->busId, "%s", json_string_value(answer(device, "bus_id")));
    return status(device, "pci");
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    *major = (int)number(device, "capability", 0);
    *minor = (int)number(device, "capability", 1);
    return status(device, "capability");
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
    *current = number(device, "mig", 0);
    *pending = number(device, "mig", 1);
    return status(device, "mig");
}

static nvmlReturn_t list_processes(nvmlDevice_t device, const char *key, unsigned *count,
                                   nvmlProcessInfo_t *processes) {
    const unsigned room = *count;
    *count = (unsigned)json_array_size(answer(device, key));
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++)
        processes[i] = (nvmlProcessInfo_t){.pid = number(device, key, i),
                                           .usedGpuMemory = wide(device, "process_bytes", 0)};
    return status(device, key);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes) {
    return list_processes(device, "processes", count, processes);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                        nvmlProcessInfo_t *processes) {
    return list_processes(device, "mps_clients", count, processes);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                      nvmlProcessInfo_t *processes) {
    return list_processes(device, "graphics", count, processes);
}

nvmlReturn_t nvmlDeviceGetActiveVgpus(nvmlDevice_t device, unsigned *count,
                                      nvmlVgpuInstance_t *instances) {
    (void)instances;
    const unsigned room = *count;
    *count = number(device, "vgpus", 0);
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : status(device, "vgpus");
}

nvmlReturn_t nvmlDeviceValidateInforom(nvmlDevice_t device) {
    return status(device, "inforom");
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_INVALID_ARGUMENT;
    memory->total = wide(device, "memory", 0);
    memory->reserved = wide(device, "memory", 1);
    memory->free = wide(device, "memory", 2);
    memory->used = memory->total - memory->reserved - memory->free;
    return status(device, "memory");
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t span, unsigned long long *count) {
    const char *key = span == NVML_VOLATILE_ECC ? "ecc" : "lifetime_ecc";
    *count = wide(device, key, type);
    return status(device, key);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrected,
                                       unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    *corrected = number(device, "remapped", 0);
    *uncorrected = number(device, "remapped", 1);
    *pending = number(device, "remapped", 2);
    *failed = number(device, "remapped", 3);
    return status(device, "remapped");
}

nvmlReturn_t nvmlDeviceGetRetiredPages(nvmlDevice_t device, nvmlPageRetirementCause_t cause,
                                       unsigned *count, unsigned long long *addresses) {
    (void)addresses;
    const unsigned room = *count;
    *count = number(device, "retired", cause);
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : status(device, "retired");
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius) {
    *celsius = number(device, "temperature", sensor);
    return status(device, "temperature");
}

nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device,
                                               nvmlTemperatureThresholds_t which,
                                               unsigned *celsius) {
    *celsius = number(device, "thresholds", which);
    return *celsius ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t which, unsigned *clock) {
    *clock = number(device, "clocks", which);
    return status(device, "clocks");
}

// Of "links", 0 is down, 1 up, and any other the error to return.
nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t *state) {
    const unsigned found = number(device, "links", link);
    *state = found == 1 ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
    return found > 1 ? (nvmlReturn_t)found : status(device, "links");
}

// A field has the key "field N", and a number for each link; a negative one is an error to return.
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        char key[32];
        snprintf(key, sizeof key, "field %u", field->fieldId);
        const long long value = (long long)wide(device, key, field->scopeId);
        field->nvmlReturn = value < 0 ? (nvmlReturn_t)-value : status(device, key);
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = (unsigned)value;
    }
    return NVML_SUCCESS;
}

// These use NVIDIA's own structs where the header has them, and so check the inspector's.
#ifdef nvmlGpuFabricInfo_v2
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *any_version) {
    nvmlGpuFabricInfo_v2_t *fabric = (nvmlGpuFabricInfo_v2_t *)any_version;
    if (fabric->version != nvmlGpuFabricInfo_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    fabric->state = (nvmlGpuFabricState_t)number(device, "fabric", 0);
    fabric->status = (nvmlReturn_t)number(device, "fabric", 1);
    fabric->healthMask = number(device, "fabric", 2);
    return status(device, "fabric");
}
#endif

#ifdef nvmlEccSramErrorStatus_v1
nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t *sram) {
    if (sram->version != nvmlEccSramErrorStatus_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    sram->bThresholdExceeded = number(device, "sram", 0);
    sram->aggregateUncBucketOther = wide(device, "sram", 1);
    return status(device, "sram");
}
#endif

#ifdef nvmlRepairStatus_v1
nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t device, nvmlRepairStatus_t *repairs) {
    if (repairs->version != nvmlRepairStatus_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    repairs->bChannelRepairPending = number(device, "repairs", 0);
    repairs->bTpcRepairPending = number(device, "repairs", 1);
    return status(device, "repairs");
}
#endif

// This one's struct is a single flag, and no macro tells whether the header has it.
nvmlReturn_t unrepairable(nvmlDevice_t device,
                          unsigned *flag) __asm__("nvmlDeviceGetUnrepairableMemoryFlag_v1");
NUMBER_QUERY(unrepairable, unsigned, "unrepairable")

#ifdef nvmlMarginTemperature_v1
nvmlReturn_t nvmlDeviceGetMarginTemperature(nvmlDevice_t device, nvmlMarginTemperature_t *margin) {
    if (margin->version != nvmlMarginTemperature_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    margin->marginTemperature = (int)number(device, "margin", 0);
    return status(device, "margin");
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
