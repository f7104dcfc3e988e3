#include "platforms/nvidia/telemetry.h"

#include <math.h>

#include "platforms/nvidia/damage.h"
#include "platforms/nvidia/links.h"
#include "platforms/nvidia/xid_catalogue.h"

// The number that a query stores through its last argument, or NAN.
#define READ_NUMBER(gpu, ...)                                                                      \
    __extension__({                                                                                \
        unsigned number = 0;                                                                       \
        NVML_ASK(gpu, __VA_ARGS__, &number) ? (double)NAN : number;                                \
    })

// Reads the volatile count, which restarts with the driver. The aggregate count would survive a
// reboot.
static double count_errors(struct nvml_gpu *gpu, nvmlMemoryErrorType_t type) {
    unsigned long long count = 0;
    return NVML_ASK(gpu, DeviceGetTotalEccErrors, type, NVML_VOLATILE_ECC, &count) ? (double)NAN
                                                                                   : (double)count;
}

// Sensors and limits that a GPU lacks can read 0.
static double positive(double value) {
    return value > 0 ? value : (double)NAN;
}

// Newer drivers may give only the margin that is left, and older GPUs only the hardware's limit.
static double read_temperature_limit(struct nvml_gpu *gpu, double temperature) {
    struct nvml_margin margin = {.version = NVML_VERSION_OF(margin, 1U)};
    const double limit =
        READ_NUMBER(gpu, DeviceGetTemperatureThreshold, NVML_TEMPERATURE_THRESHOLD_GPU_MAX);
    if (limit > 0)
        return limit;
    if (!NVML_ASK(gpu, DeviceGetMarginTemperature, &margin))
        return temperature + margin.celsius;
    return positive(
        READ_NUMBER(gpu, DeviceGetTemperatureThreshold, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN));
}

// Whether a sensor that the GPU has gave an error, which nvidia-smi shows as "ERR!".
static bool is_sensor_error(nvmlReturn_t answer) {
    return answer == NVML_ERROR_UNKNOWN || answer == NVML_ERROR_TIMEOUT;
}

// An error from either sensor counts against the GPU, as one for the power does in DCGM.
static void read_main_sensors(struct nvml_gpu *gpu, struct readings *readings) {
    unsigned celsius = 0, milliwatts = 0;
    const nvmlReturn_t heat = NVML_ASK(gpu, DeviceGetTemperature, NVML_TEMPERATURE_GPU, &celsius);
    const nvmlReturn_t power = NVML_ASK(gpu, DeviceGetPowerUsage, &milliwatts);
    readings->temperature_celsius = heat ? (double)NAN : celsius;
    readings->power_watts = power ? (double)NAN : milliwatts / 1000.0;
    if (is_sensor_error(power) || is_sensor_error(heat))
        readings->sensors_failed = 1;
    else if (!heat || !power)
        readings->sensors_failed = 0;
}

static void read_heat(struct nvml_gpu *gpu, struct readings *readings) {
    readings->temperature_limit_celsius =
        read_temperature_limit(gpu, readings->temperature_celsius);
    readings->memory_temperature_celsius =
        positive(nvml_read_field(gpu, FIELD_MEMORY_TEMPERATURE, 0));
    readings->memory_temperature_limit_celsius = positive(
        READ_NUMBER(gpu, DeviceGetTemperatureThreshold, NVML_TEMPERATURE_THRESHOLD_MEM_MAX));
}

static void read_speed(struct nvml_gpu *gpu, struct readings *readings) {
    readings->power_limit_watts = READ_NUMBER(gpu, DeviceGetEnforcedPowerLimit) / 1000;
    readings->clock_hertz = READ_NUMBER(gpu, DeviceGetClockInfo, NVML_CLOCK_SM) * 1e6;

    // The bare HwSlowdown flag also shows while clocks change.
    unsigned long long reasons = 0;
    if (NVML_ASK(gpu, DeviceGetCurrentClocksThrottleReasons, &reasons))
        return;
    readings->throttled_by_heat = (reasons & (nvmlClocksThrottleReasonHwThermalSlowdown |
                                              nvmlClocksThrottleReasonSwThermalSlowdown)) != 0;
    readings->throttled_by_power_fault =
        (reasons & nvmlClocksThrottleReasonHwPowerBrakeSlowdown) != 0;
    readings->power_capped = (reasons & nvmlClocksThrottleReasonSwPowerCap) != 0;
    readings->throttled = fmax(readings->throttled_by_heat, readings->throttled_by_power_fault);
}

static void read_memory(struct nvml_gpu *gpu, struct readings *readings) {
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    if (NVML_ASK(gpu, DeviceGetMemoryInfo_v2, &memory))
        return;
    // Not `used`, of which headers disagree on whether it holds the driver's reserved part.
    readings->memory_total_bytes = (double)memory.total;
    readings->memory_used_bytes =
        fmax(0, (double)memory.total - (double)memory.free - (double)memory.reserved);
}

static void read_recovery(struct nvml_gpu *gpu, struct readings *readings) {
    const double action = nvml_read_field(gpu, FIELD_RECOVERY_ACTION, 0);
    if (action >= 0) {
        const struct xid_impact impact = xid_recovery_action((unsigned long)action);
        if (impact.severity != SEVERITY_UNKNOWN) {
            readings->reset_required = impact.severity == SEVERITY_FATAL;
            readings->reboot_required = impact.action == ACTION_REBOOT;
            // The milder actions are to stop traffic between peers, and to recover their domain.
            readings->fabric_recovering =
                fmax(readings->fabric_recovering, impact.severity == SEVERITY_WARNING);
        }
    }
}

void nvidia_read_telemetry(struct nvml_gpu *gpu, struct readings *readings) {
    readings->ecc_corrected = count_errors(gpu, NVML_MEMORY_ERROR_TYPE_CORRECTED);
    readings->ecc_uncorrected = count_errors(gpu, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
    nvidia_read_damage(gpu, readings);
    read_main_sensors(gpu, readings);
    read_heat(gpu, readings);
    read_speed(gpu, readings);
    readings->pcie_width = READ_NUMBER(gpu, DeviceGetCurrPcieLinkWidth);
    readings->pcie_max_width = READ_NUMBER(gpu, DeviceGetMaxPcieLinkWidth);
    readings->pcie_errors = READ_NUMBER(gpu, DeviceGetPcieReplayCounter);
    nvidia_read_links(gpu, readings);
    read_memory(gpu, readings);
    read_recovery(gpu, readings);
}
