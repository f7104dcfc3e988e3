// The simulated GPU's driver: opening it, its attributes, events and errors.

#include "platforms/runtime.h"

#include <string.h>

#include "platforms/chip.h"
#include "platforms/sim/hardware.h"

static const struct {
    const char *name, *meaning;
} errors[] = {
    [hipSuccess] = {"hipSuccess", "no error"},
    [hipErrorInvalidValue] = {"hipErrorInvalidValue", "invalid argument"},
    [hipErrorOutOfMemory] = {"hipErrorOutOfMemory", "out of memory"},
    [hipErrorNoDevice] = {"hipErrorNoDevice", "no such simulated GPU"},
    [hipErrorNotReady] = {"hipErrorNotReady", "still running"},
    [hipErrorLaunchFailure] = {"hipErrorLaunchFailure", "threads wait for each other for ever"},
    [hipErrorCooperativeLaunchTooLarge] = {"hipErrorCooperativeLaunchTooLarge", "too many blocks"},
};

const char *hipGetErrorName(hipError_t error) {
    return errors[error].name;
}

const char *hipGetErrorString(hipError_t error) {
    return errors[error].meaning;
}

static hipError_t check_device(int device) {
    return device >= 0 && device < hardware.gpu_count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDeviceCount(int *count) {
    *count = hardware.gpu_count;
    return check_device(0);
}

hipError_t hipSetDevice(int device) {
    if (check_device(device) == hipSuccess)
        hardware_select_gpu(device);
    return check_device(device);
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    const int attributes[] = {
        [hipDeviceAttributeCooperativeLaunch] = hardware.gpu.cooperative,
        [hipDeviceAttributeMaxBlockDimX] = SIM_MAX_THREADS,
        [hipDeviceAttributeMaxBlockDimY] = SIM_MAX_THREADS,
        [hipDeviceAttributeMaxBlockDimZ] = SIM_MAX_BLOCK_Z,
        [hipDeviceAttributeMaxThreadsPerBlock] = SIM_MAX_THREADS,
        [hipDeviceAttributeMultiprocessorCount] = hardware.gpu.units,
        [hipDeviceAttributeWarpSize] = hardware.gpu.warp_size,
    };
    *value = attributes[attribute];
    return check_device(device);
}

hipError_t hipDeviceGetPCIBusId(char *address, int size, int device) {
    if (check_device(device) == hipSuccess)
        text_format(address, (size_t)size, "%s", hardware.gpus[device].id);
    return check_device(device);
}

hipError_t hipEventCreate(hipEvent_t *event) {
    *event = calloc(1, sizeof **event);
    return *event ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    free(event);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    (void)stream;
    *event = hardware.seconds;
    return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) {
    (void)event;
    return hardware.hung ? hipErrorNotReady : hipSuccess;
}

hipError_t hipStreamQuery(hipStream_t stream) {
    (void)stream;
    return hardware.hung ? hipErrorNotReady : hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
    *milliseconds = (float)((*stop - *start) * 1e3);
    return hipSuccess;
}

hipError_t hipFuncGetAttributes(struct hipFuncAttributes *attributes, const void *kernel) {
    attributes->maxThreadsPerBlock = SIM_MAX_THREADS;
    return kernel ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel,
                                                        int threads, size_t shared_bytes) {
    *blocks = threads <= SIM_MAX_THREADS && shared_bytes <= SIM_SHARED_BYTES;
    return kernel ? hipSuccess : hipErrorInvalidValue;
}

bool platform_select(const struct probe_request *request, struct end_message *end) {
    static struct sim_node node;
    // An unreadable file says nothing about the hardware, so it must not count against the GPU.
    if (sim_node_load(request->sim_node, &node, end->message) < 0) {
        end->ending = ENDING_UNSUPPORTED;
        return false;
    }
    if (*node.driver_error) {
        end->ending = ENDING_DRIVER_ERROR;
        TEXT_SET(end->message, node.driver_error);
        return false;
    }
    for (int32_t peer = 0; peer < (request->peer_count ?: 1); peer++) {
        const char *id = peer == 0 ? request->gpu.id : request->peers[peer].id;
        for (int32_t i = 0; i < node.gpu_count; i++)
            if (!node.gpus[i].absent && strcmp(node.gpus[i].id, id) == 0)
                hardware_open(&node.gpus[i], (uint64_t)request->seed);
    }
    return true;
}

void platform_begin_sustained_load(void) {
    hardware.hot = true;
    hardware_select_gpu(hardware.current);
}

bool platform_confirm(const struct gpu_identity *gpu, const char *address) {
    return strcmp(gpu->id, address) == 0;
}

hipError_t platform_query(int device, const struct gpu_identity *gpu,
                          struct platform_traits *traits) {
    (void)gpu;
    *traits = (struct platform_traits){
        .shared_limit = SIM_SHARED_BYTES,
        .partial_tiles_report_size = !hardware.gpu.old_hip,
        .matrix_half = true,
        .matrix_bfloat16 = true,
        .matrix_int8 = true,
        .features = 1 << FEATURE_PAIRS,
        .slowness = 1000,
        .double_slowness = 1,
        .has_hosts_memory = hardware.gpu.integrated,
        .emulated = true,
        .validated = hardware.gpu.validated,
        .names_units = true,
    };
    TEXT_SET(traits->runtime, hardware.gpu.old_hip ? "simulated HIP 5.2" : "simulated HIP");
    return check_device(device);
}

hipError_t platform_launch_pairs(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                 uint32_t shared_bytes, hipStream_t stream) {
    (void)stream;
    return sim_launch_pairs(kernel, grid, block, arguments, shared_bytes);
}

hipError_t platform_allow_shared(const void *kernel, uint32_t bytes) {
    return kernel && bytes <= SIM_SHARED_BYTES ? hipSuccess : hipErrorInvalidValue;
}

enum ending platform_classify(hipError_t error) {
    if (error == hipErrorOutOfMemory)
        return ENDING_OUT_OF_MEMORY;
    if (error == hipErrorCooperativeLaunchTooLarge)
        return ENDING_UNSUPPORTED;
    return error == hipErrorNoDevice ? ENDING_MISSING : ENDING_DRIVER_ERROR;
}

int32_t platform_unit_number(const struct platform_traits *traits, uint32_t unit_register) {
    (void)traits;
    return unit_register < (uint32_t)hardware.gpu.units ? (int32_t)unit_register : UNKNOWN;
}

void platform_unit_place(const struct platform_traits *traits, int32_t unit, char *place,
                         size_t size) {
    (void)traits;
    text_format(place, size, "simulated unit %d", unit);
}
