#include "platforms/runtime.h"

#include <fnmatch.h>
#include <hsa/hsa_ext_amd.h>
#include <string.h>
#include <strings.h>

#include "platforms/amd/binding.h"
#include "platforms/amd/topology.h"
#include "platforms/amd/unit.h"
#include "platforms/chip.h"
#include "platforms/errors.h"
#include "platforms/visibility.h"

static bool has_code_for(const char *target) {
    char word[GPU_NAME_SIZE + 2];
    TEXT_FORMAT(word, " %s ", target);
    return strstr(" " GPUVET_AMD_TARGETS " ", word) != NULL;
}

bool amd_has_code_for(const char *arch, char message[MESSAGE_SIZE]) {
    if (!arch[0])
        text_format(message, MESSAGE_SIZE,
                    "the kernel does not name its architecture; that takes Linux 5.15 or later");
    else if (!has_code_for(arch))
        text_format(message, MESSAGE_SIZE,
                    "this build has code for " GPUVET_AMD_TARGETS " but not for %s; rebuild with "
                    "tools/build -DGPU_TARGETS=%s and a ROCm that knows it",
                    arch, arch);
    else
        return true;
    return false;
}

bool platform_select(const struct probe_request *request, struct end_message *end) {
    // These would hide compute units, or have the runtime look for another chip's code.
    unsetenv("HSA_CU_MASK");
    unsetenv("ROC_GLOBAL_CU_MASK");
    unsetenv("HSA_OVERRIDE_GFX_VERSION");
    // As 0, this has the runtime load all kernels at once, and abort if it cannot.
    unsetenv("HIP_ENABLE_DEFERRED_LOADING");
    visibility_restrict("ROCR_VISIBLE_DEVICES", request);
    if (amd_has_code_for(request->gpu.arch, end->message) &&
        hip_bind(HIP_MAPPED_OR_INSTALLED, end->message))
        return true;
    end->ending = ENDING_UNSUPPORTED;
    return false;
}

// Stops at the first GPU: the test of the links opens several.
static hsa_status_t read_location(hsa_agent_t agent, void *location) {
    hsa_device_type_t type = HSA_DEVICE_TYPE_CPU;
    const hsa_status_t status = hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (status != HSA_STATUS_SUCCESS || type != HSA_DEVICE_TYPE_GPU)
        return status;
    return hsa_agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_BDFID, location)
               ?: HSA_STATUS_INFO_BREAK;
}

// Most versions of HIP end every PCI address in ".0", so ask HSA for the partition.
bool platform_confirm(const struct gpu_identity *gpu, const char *address) {
    const char *function = strrchr(gpu->id, '.');
    uint32_t location = 0;
    return function && strncasecmp(gpu->id, address, (size_t)(function + 1 - gpu->id)) == 0 &&
           hsa_iterate_agents(read_location, &location) == HSA_STATUS_INFO_BREAK &&
           (kfd_location(location) & KFD_FUNCTION_BITS) == strtoul(function + 1, NULL, 16);
}

// This must match the IF_ macros of platforms/amd/chip.h.
static uint32_t features_of(const char *arch) {
    static const struct {
        const char *pattern;
        enum feature feature;
    } chips[] = {
        {"gfx9@(08|0a|42|50)", FEATURE_CDNA},
        {"gfx9@(0a|42|50)", FEATURE_CDNA2},
        {"gfx908", FEATURE_MI100},
        {"gfx942", FEATURE_MI300},
        {"gfx950", FEATURE_MI350},
        {"gfx@(11??|120[01])", FEATURE_WMMA},
        {"gfx120[01]", FEATURE_RDNA4},
        {"gfx@(908|90a|942|950|1030|11??|120[01])", FEATURE_DOTS},
    };
    uint32_t features = 0;
    for (size_t i = 0; i < ARRAY_SIZE(chips); i++)
        if (fnmatch(chips[i].pattern, arch, FNM_EXTMATCH) == 0)
            features |= 1U << chips[i].feature;
    return features;
}

// The grid barrier is half compiled into the kernel and half set up by the runtime, and halves that
// disagree can hang the GPU. AMD's source has the same barrier in each of these versions.
static bool has_common_grid_barrier(int version) {
    return version >= 60000000 && version < 71600000;
}

static void describe_runtime(struct platform_traits *traits) {
    const int version = hip_version();
    const int major = hip_major(version), minor = hip_minor(version);
    if (version)
        TEXT_FORMAT(traits->runtime, "HIP %d.%d", major, minor);
    else
        TEXT_SET(traits->runtime, "HIP");
    if ((major != HIP_VERSION_MAJOR || minor != HIP_VERSION_MINOR) &&
        !(has_common_grid_barrier(version) && has_common_grid_barrier(HIP_VERSION)))
        TEXT_FORMAT(traits->no_grid_barrier,
                    "the grid barrier of the running %s may not match that of HIP %d.%d, which "
                    "gpuvet was built with; rebuild it with this ROCm",
                    traits->runtime, HIP_VERSION_MAJOR, HIP_VERSION_MINOR);
}

hipError_t platform_query(int device, const struct gpu_identity *gpu,
                          struct platform_traits *traits) {
    int shared = 0, integrated = 0;
    hipError_t error =
        hipDeviceGetAttribute(&shared, hipDeviceAttributeMaxSharedMemoryPerBlock, device);
    if (error == hipSuccess)
        error = hipDeviceGetAttribute(&integrated, hipDeviceAttributeIntegrated, device);
    const uint32_t features = features_of(gpu->arch);
    const bool cdna = features >> FEATURE_CDNA & 1;
    *traits = (struct platform_traits){
        .shared_limit = (uint32_t)shared,
        .partial_tiles_report_size = HIP_VERSION >= 60200000,
        .matrix_half = cdna,
        .matrix_bfloat16 = cdna,
        .matrix_int8 = cdna,
        .features = features,
        .slowness = 4,
        .double_slowness = cdna ? 1 : 16,
        .has_hosts_memory = integrated,
        .names_units = amd_unit_number(gpu->arch, 0) != UNKNOWN,
    };
    TEXT_SET(traits->arch, gpu->arch);
    describe_runtime(traits);
    return error;
}

hipError_t platform_launch_pairs(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                 uint32_t shared_bytes, hipStream_t stream) {
    (void)kernel, (void)grid, (void)block, (void)arguments, (void)shared_bytes, (void)stream;
    return hipErrorNotSupported;
}

hipError_t platform_allow_shared(const void *kernel, uint32_t bytes) {
    (void)kernel;
    (void)bytes;
    return hipSuccess;
}

void platform_begin_sustained_load(void) {}

enum ending platform_classify(hipError_t error) {
    // KFD listed the GPU a moment ago, so most likely this ROCm does not know the chip or the
    // kernel. If the GPU is really gone, the next inspection says so.
    return error == hipErrorNoDevice ? ENDING_UNSUPPORTED : runtime_error_ending((int)error);
}

int32_t platform_unit_number(const struct platform_traits *traits, uint32_t unit_register) {
    return amd_unit_number(traits->arch, unit_register);
}

void platform_unit_place(const struct platform_traits *traits, int32_t unit, char *place,
                         size_t size) {
    amd_unit_place(traits->arch, unit, place, size);
}
