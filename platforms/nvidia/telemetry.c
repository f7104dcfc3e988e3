#include "platforms/nvidia/telemetry.h"

#include <math.h>

static double read_unsigned(nvmlReturn_t (*query)(nvmlDevice_t, unsigned *), nvmlDevice_t device) {
    unsigned value = 0;
    return query(device, &value) ? (double)NAN : value;
}

// The volatile count starts again with the driver; the aggregate one would outlive a reboot.
static double count_errors(const struct nvml *nvml, nvmlDevice_t device,
                           nvmlMemoryErrorType_t type) {
    unsigned long long count = 0;
    return nvml->DeviceGetTotalEccErrors(device, type, NVML_VOLATILE_ECC, &count) ? (double)NAN
                                                                                  : (double)count;
}

static double count_retired(const struct nvml *nvml, nvmlDevice_t device,
                            nvmlPageRetirementCause_t cause) {
    unsigned count = 0;
    unsigned long long none = 0;
    const nvmlReturn_t error = nvml->DeviceGetRetiredPages(device, cause, &count, &none);
    return error && error != NVML_ERROR_INSUFFICIENT_SIZE ? (double)NAN : count;
}

// Ampere and later remap rows, where earlier GPUs retire pages.
static void read_repairs(const struct nvml *nvml, nvmlDevice_t device, struct readings *readings) {
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    nvmlEnableState_t retiring = NVML_FEATURE_DISABLED;
    if (!nvml->DeviceGetRemappedRows(device, &corrected, &uncorrected, &pending, &failed)) {
        readings->remapped_rows = (double)corrected + uncorrected;
        readings->remap_pending = pending != 0;
        readings->remap_failed = failed != 0;
    } else if (!nvml->DeviceGetRetiredPagesPendingStatus(device, &retiring)) {
        readings->remap_pending = retiring == NVML_FEATURE_ENABLED;
        readings->retired_pages =
            count_retired(nvml, device, NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS) +
            count_retired(nvml, device, NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR);
    }
}

static void read_heat(const struct nvml *nvml, nvmlDevice_t device, struct readings *readings) {
    unsigned celsius = 0;
    if (!nvml->DeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &celsius))
        readings->temperature_celsius = celsius;

    // A power cap is policy, and the bare HwSlowdown flag also shows while clocks change.
    const unsigned long long faults =
        nvmlClocksThrottleReasonHwThermalSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    unsigned long long reasons = 0;
    if (!nvml->DeviceGetCurrentClocksThrottleReasons(device, &reasons))
        readings->throttled = (reasons & faults) != 0;
}

static nvmlReturn_t read_memory(const struct nvml *nvml, nvmlDevice_t device,
                                struct readings *readings) {
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    const nvmlReturn_t error = nvml->DeviceGetMemoryInfo_v2(device, &memory);
    if (error)
        return error;
    // Not `used`, of which headers disagree on whether it holds the driver's reserved part.
    readings->memory_total_bytes = (double)memory.total;
    readings->memory_used_bytes =
        fmax(0, (double)memory.total - (double)memory.free - (double)memory.reserved);
    return NVML_SUCCESS;
}

nvmlReturn_t nvidia_read_telemetry(const struct nvml *nvml, nvmlDevice_t device,
                                   struct readings *readings) {
    readings->ecc_corrected = count_errors(nvml, device, NVML_MEMORY_ERROR_TYPE_CORRECTED);
    readings->ecc_uncorrected = count_errors(nvml, device, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
    read_repairs(nvml, device, readings);
    read_heat(nvml, device, readings);
    readings->pcie_width = read_unsigned(nvml->DeviceGetCurrPcieLinkWidth, device);
    readings->pcie_max_width = read_unsigned(nvml->DeviceGetMaxPcieLinkWidth, device);
    readings->pcie_errors = read_unsigned(nvml->DeviceGetPcieReplayCounter, device);
    return read_memory(nvml, device, readings);
}
