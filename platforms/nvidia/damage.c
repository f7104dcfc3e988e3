#include "platforms/nvidia/damage.h"

#include <math.h>

// The limits at which DCGM fails a GPU.
enum { MAX_RETIRED_PAGES = 63, MAX_UNCORRECTABLE_ROWS = 512 };

static double count_retired(struct nvml_gpu *gpu, nvmlPageRetirementCause_t cause) {
    unsigned count = 0;
    unsigned long long none = 0;
    const nvmlReturn_t error = NVML_ASK(gpu, DeviceGetRetiredPages, cause, &count, &none);
    return error && error != NVML_ERROR_INSUFFICIENT_SIZE ? (double)NAN : count;
}

// Ampere and later remap rows, where earlier GPUs retire pages.
static void read_memory_repairs(struct nvml_gpu *gpu, struct readings *readings) {
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    nvmlEnableState_t retiring = NVML_FEATURE_DISABLED;
    if (!NVML_ASK(gpu, DeviceGetRemappedRows, &corrected, &uncorrected, &pending, &failed)) {
        readings->remapped_rows = (double)corrected + uncorrected;
        readings->remap_pending = pending != 0;
        readings->remap_failed = failed != 0;
        readings->spare_memory_exhausted = uncorrected >= MAX_UNCORRECTABLE_ROWS;
    } else if (!NVML_ASK(gpu, DeviceGetRetiredPagesPendingStatus, &retiring)) {
        readings->remap_pending = retiring == NVML_FEATURE_ENABLED;
        readings->retired_pages =
            count_retired(gpu, NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS) +
            count_retired(gpu, NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR);
        if (!isnan(readings->retired_pages))
            readings->spare_memory_exhausted = readings->retired_pages >= MAX_RETIRED_PAGES;
    }
}

void nvidia_read_damage(struct nvml_gpu *gpu, struct readings *readings) {
    read_memory_repairs(gpu, readings);

    struct nvml_repairs repairs = {.version = NVML_VERSION_OF(repairs, 1U)};
    if (!NVML_ASK(gpu, DeviceGetRepairStatus, &repairs))
        readings->repair_pending = repairs.channel_pending || repairs.tpc_pending;

    struct nvml_sram_errors sram = {.version = NVML_VERSION_OF(sram, 1U)};
    if (!NVML_ASK(gpu, DeviceGetSramEccErrorStatus, &sram))
        readings->sram_errors_exceeded = sram.threshold_exceeded != 0;

    unsigned unrepairable = 0;
    if (!NVML_ASK(gpu, DeviceGetUnrepairableMemoryFlag_v1, &unrepairable))
        readings->memory_unrepairable = unrepairable != 0;
}

// If it is corrupt, `gpu` records that, as it does for any other query.
void nvidia_check_inforom(struct nvml_gpu *gpu, struct readings *readings) {
    if (gpu->nvml->DeviceValidateInforom &&
        !nvml_note_status(gpu, gpu->nvml->DeviceValidateInforom(gpu->device)))
        readings->inforom_corrupt = 0;
}
