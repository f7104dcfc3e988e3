#include "platforms/nvidia/links.h"

#include <math.h>
#include <string.h>

enum { MAX_LINKS = 72, LINK_ASLEEP = 2, FABRIC_COMPLETED = 3 };

// The link's replays and recoveries, whose counters differ by NVLink generation. Errors that
// forward error correction fixes are not counted.
static double count_errors(struct nvml_gpu *gpu, unsigned link) {
    const double retries = nvml_read_field(gpu, FIELD_LINK_REPLAYS, link) +
                           nvml_read_field(gpu, FIELD_LINK_RECOVERIES, link);
    return isnan(retries) ? nvml_read_field(gpu, FIELD_NVLINK5_RECOVERIES, link) : retries;
}

// Skips a GPU with no link up, such as one in a virtual machine that is not meant to join a fabric.
static void read_fabric(struct nvml_gpu *gpu, struct readings *readings) {
    enum { SAYS_YES = 1, DEGRADED_AT = 0, ROUTE_UNHEALTHY_AT = 4 }; // fields of two bits each
    struct nvml_fabric fabric = {.version = sizeof fabric | 2U << 24};
    if (readings->links_up == 0 || NVML_ASK(gpu, DeviceGetGpuFabricInfoV, &fabric) ||
        fabric.state != FABRIC_COMPLETED || fabric.status == NVML_ERROR_NOT_SUPPORTED)
        return;
    readings->fabric_failed = fabric.status != NVML_SUCCESS ||
                              (fabric.health >> DEGRADED_AT & 3) == SAYS_YES ||
                              (fabric.health >> ROUTE_UNHEALTHY_AT & 3) == SAYS_YES;
}

void nvidia_read_links(struct nvml_gpu *gpu, struct readings *readings) {
    const double count = nvml_read_field(gpu, FIELD_LINK_COUNT, 0);
    int present = 0, up = 0;
    double errors = 0;
    for (unsigned link = 0; link < count && link < MAX_LINKS; link++) {
        nvmlEnableState_t state = NVML_FEATURE_DISABLED;
        const nvmlReturn_t error = NVML_ASK(gpu, DeviceGetNvLinkState, link, &state);
        if (error == NVML_ERROR_NOT_SUPPORTED || error == NVML_ERROR_INVALID_ARGUMENT)
            continue;
        if (error)
            return;
        present++;
        if (state == NVML_FEATURE_ENABLED ||
            nvml_read_field(gpu, FIELD_LINK_STATE, link) == LINK_ASLEEP) {
            up++;
            errors += count_errors(gpu, link);
        }
    }
    if (present == 0)
        return;
    readings->links_up = up;
    if (up > 0 && nvml_read_field(gpu, FIELD_SWITCH_LINK_COUNT, 0) > 0)
        readings->links_expected = present;
    if (up > 0)
        readings->link_errors = !isnan(errors) ? errors
                                               : nvml_read_field(gpu, FIELD_ALL_REPLAYS, 0) +
                                                     nvml_read_field(gpu, FIELD_ALL_RECOVERIES, 0);
    read_fabric(gpu, readings);
}

// The most links that are up on any GPU of the same model, or NAN if `gpu` should not be compared.
// One with no link up is compared only on an NVSwitch board, since elsewhere it may just lack a
// bridge, and not under MIG, which turns links off.
static double links_of_siblings(const struct platform_inspection *inspection,
                                const struct gpu_inspection *gpu) {
    const double up = gpu->telemetry.readings.links_up;
    const bool should_have_links = up == 0 && gpu->access != ACCESS_UNSUPPORTED;
    double most = NAN;
    for (int i = 0; i < inspection->gpu_count; i++) {
        const struct readings *theirs = &inspection->gpus[i].telemetry.readings;
        const bool has_switch = !isnan(theirs->links_expected);
        if (strcmp(inspection->gpus[i].identity.model, gpu->identity.model) == 0 &&
            (up > 0 || (should_have_links && has_switch)))
            most = fmax(most, theirs->links_up);
    }
    return most;
}

void nvidia_expect_links(struct platform_inspection *inspection) {
    const int count = inspection->gpu_count;
    double siblings[MAX_GPUS];
    for (int i = 0; i < count; i++)
        siblings[i] = links_of_siblings(inspection, &inspection->gpus[i]);
    for (int i = 0; i < count; i++) {
        double *expected = &inspection->gpus[i].telemetry.readings.links_expected;
        *expected = fmax(*expected, siblings[i]);
    }
}
