#include "platforms/runtime.h"

#include <string.h>
#include <strings.h>

#include "platforms/visibility.h"

static char arch[GPU_NAME_SIZE];

static bool has_code_for(const char *target) {
    char word[GPU_NAME_SIZE + 2];
    TEXT_FORMAT(word, " %s ", target);
    return strstr(" " GPUVET_AMD_TARGETS " ", word) != NULL;
}

bool platform_select(const struct probe_request *request, struct end_message *end) {
    TEXT_SET(arch, request->gpu.arch);
    // Without a code object, the runtime aborts at its first call.
    if (!has_code_for(arch)) {
        end->ending = ENDING_UNSUPPORTED;
        TEXT_FORMAT(end->message, "this build has no code for %s; rebuild with -DGPU_TARGETS=%s",
                    arch, arch);
        return false;
    }
    visibility_restrict("ROCR_VISIBLE_DEVICES", request->gpu.selector);
    return true;
}

bool platform_confirm(const struct gpu_identity *gpu, const char *address) {
    return strcasecmp(gpu->id, address) == 0;
}

hipError_t platform_query(struct platform_traits *traits) {
    int shared = 0;
    const hipError_t error =
        hipDeviceGetAttribute(&shared, hipDeviceAttributeMaxSharedMemoryPerBlock, 0);
    const bool cdna = strcmp(arch, "gfx908") == 0 || strcmp(arch, "gfx90a") == 0 ||
                      strcmp(arch, "gfx942") == 0 || strcmp(arch, "gfx950") == 0;
    *traits = (struct platform_traits){
        .shared_limit = (uint32_t)shared,
        .partial_tiles_report_size = HIP_VERSION >= 60200000,
        .matrix_half = cdna,
        .matrix_bfloat16 = cdna,
        .matrix_int8 = cdna,
    };
    TEXT_FORMAT(traits->runtime, "HIP %d.%d", HIP_VERSION_MAJOR, HIP_VERSION_MINOR);
    return error;
}

hipError_t platform_allow_shared(const void *kernel, uint32_t bytes) {
    (void)kernel;
    (void)bytes;
    return hipSuccess;
}

enum ending platform_classify(hipError_t error) {
    switch (error) {
    case hipErrorOutOfMemory:
        return ENDING_OUT_OF_MEMORY;
    case hipErrorNoDevice:
    case hipErrorInvalidDevice:
        return ENDING_MISSING;
    case hipErrorInsufficientDriver:
    case hipErrorNoBinaryForGpu:
    case hipErrorInvalidDeviceFunction:
        return ENDING_UNSUPPORTED;
    default:
        return ENDING_DRIVER_ERROR;
    }
}

int32_t platform_unit_number(uint32_t unit_register) {
    (void)unit_register;
    return UNKNOWN;
}

void platform_unit_place(int32_t unit, char *place, size_t size) {
    text_format(place, size, "compute unit %d", unit);
}
