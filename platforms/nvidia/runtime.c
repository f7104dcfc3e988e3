#include "platforms/runtime.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "platforms/chip.h"
#include "platforms/errors.h"
#include "platforms/visibility.h"

// Models whose FP64 is cut to a thirtieth, though their architecture's is not.
static bool has_slow_fp64(const char *model) {
    return fnmatch("*H@(20|800)?([!0-9]*)", model, FNM_EXTMATCH) == 0;
}

bool platform_select(const struct probe_request *request, struct end_message *end) {
    (void)end;
    visibility_restrict("CUDA_VISIBLE_DEVICES", request);
    // One work queue instead of eight opens the context a third sooner, in half the memory. A burn
    // has copies beside its kernels, and they must not share a queue.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", request->burn_seconds > 0 ? "4" : "1", 1);
    // All kernels are in one module, and every further load would stop a job for a moment.
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    unsetenv("CUDA_FORCE_PTX_JIT");
    unsetenv("CUDA_FORCE_JIT");
    return true;
}

// The UUID has chosen the GPU, and CUDA need not know its PCI function.
bool platform_confirm(const struct gpu_identity *gpu, const char *address) {
    return strncasecmp(gpu->id, address, strcspn(gpu->id, ".") + 1) == 0;
}

// The architecture of the code that the driver will load: the newest that we built for the GPU's
// major version.
static int code_arch(int capability) {
    static const int built[] = {GPUVET_NVIDIA_TARGETS};
    int arch = 0;
    for (size_t i = 0; i < ARRAY_SIZE(built); i++)
        if (built[i] / 10 == capability / 10 && built[i] <= capability && built[i] > arch)
            arch = built[i];
    return arch < NEWEST_FEATURE_ARCH / 10 ? arch : NEWEST_FEATURE_ARCH / 10;
}

static uint32_t features_of(int arch) {
    return (uint32_t)((arch >= 75) << FEATURE_SM75 | (arch >= 80) << FEATURE_SM80 |
                      (arch >= 89) << FEATURE_SM89 | (arch >= 90) << FEATURE_SM90 |
                      (arch == 90) << FEATURE_HOPPER);
}

// Grace's GPUs are NUMA nodes, in whose memory the kernel keeps the host's pages too.
static bool has_hosts_memory(int device) {
    int integrated = 0, coherent = 0;
    cudaDeviceGetAttribute(&integrated, cudaDevAttrIntegrated, device);
    cudaDeviceGetAttribute(&coherent, cudaDevAttrPageableMemoryAccessUsesHostPageTables, device);
    return integrated || coherent;
}

hipError_t platform_query(int device, const struct gpu_identity *gpu,
                          struct platform_traits *traits) {
    int shared = 0, major = 0, minor = 0;
    cudaError_t error =
        cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);

    const int capability = 10 * major + minor;
    *traits = (struct platform_traits){
        .shared_limit = (uint32_t)shared,
        .partial_tiles_report_size = true,
        .matrix_half = capability >= 70,
        .matrix_int8 = capability >= 75,
        .matrix_bfloat16 = capability >= 80,
        .features = features_of(code_arch(capability)),
        .slowness = capability < 80   ? 4
                    : capability < 90 ? 2
                                      : 1,
        .double_slowness = minor == 0 && major <= 10 && !has_slow_fp64(gpu->model) ? 1 : 32,
        .validated = code_arch(capability) == 90,
        .has_hosts_memory = has_hosts_memory(device),
        .names_units = true,
    };
    TEXT_FORMAT(traits->runtime, "CUDA %d.%d", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    return error;
}

hipError_t platform_allow_shared(const void *kernel, uint32_t bytes) {
    enum { ALLOWED_UNASKED = 48 << 10 };
    if (bytes <= ALLOWED_UNASKED)
        return cudaSuccess;
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)bytes);
}

hipError_t platform_launch_pairs(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                 uint32_t shared_bytes, hipStream_t stream) {
#if NEWEST_FEATURE_ARCH >= 900
    cudaLaunchAttribute pairs = {.id = cudaLaunchAttributeClusterDimension,
                                 .val.clusterDim = {2, 1, 1}};
    const cudaLaunchConfig_t launch = {grid, block, shared_bytes, stream, &pairs, 1};
    return cudaLaunchKernelExC(&launch, kernel, arguments);
#else
    (void)kernel, (void)grid, (void)block, (void)arguments, (void)shared_bytes, (void)stream;
    return cudaErrorNotSupported;
#endif
}

// Native atomics identify NVLink, whose performance rank reflects its width. PCIe links are not
// described, since their hops are unknown.
void platform_link_kind(int from, int to, char kind[GPU_NAME_SIZE]) {
    int atomics = 0, rank = 0;
    *kind = '\0';
    if (cudaDeviceGetP2PAttribute(&atomics, cudaDevP2PAttrNativeAtomicSupported, from, to) ==
            cudaSuccess &&
        cudaDeviceGetP2PAttribute(&rank, cudaDevP2PAttrPerformanceRank, from, to) == cudaSuccess &&
        atomics)
        text_format(kind, GPU_NAME_SIZE, "NVLink, rank %d", rank);
}

void platform_begin_sustained_load(void) {}

enum ending platform_classify(hipError_t error) {
    return runtime_error_ending((int)error);
}

int32_t platform_unit_number(const struct platform_traits *traits, uint32_t unit_register) {
    (void)traits;
    return unit_register < UNIT_LIMIT ? (int32_t)unit_register : UNKNOWN;
}

void platform_unit_place(const struct platform_traits *traits, int32_t unit, char *place,
                         size_t size) {
    (void)traits;
    text_format(place, size, "SM %d", unit);
}
