// We have our own copy of CUDA's runtime, and share only the driver's contexts with the job.
#include "platforms/guest.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

// NULL unless the process has loaded the driver.
static void *driver_function(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = driver ? dlsym(driver, name) : NULL;
    if (driver)
        dlclose(driver);
    dlerror();
    return function;
}

// False if the process has not started the driver.
static bool get_context(CUcontext *context) {
    __typeof__(cuCtxGetCurrent) *get = driver_function("cuCtxGetCurrent");
    *context = NULL;
    return get && get(context) == CUDA_SUCCESS;
}

int platform_current_device(void) {
    CUcontext context;
    if (!get_context(&context))
        return UNKNOWN;
    __typeof__(cuCtxGetDevice) *get = driver_function("cuCtxGetDevice");
    CUdevice device = 0;
    return context && get && get(&device) == CUDA_SUCCESS ? device : 0;
}

int platform_swap_capture_mode(int mode) {
    __typeof__(cuThreadExchangeStreamCaptureMode) *swap =
        driver_function("cuThreadExchangeStreamCaptureMode");
    CUstreamCaptureMode swapped = (CUstreamCaptureMode)mode;
    return swap && swap(&swapped) == CUDA_SUCCESS ? (int)swapped : CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static bool succeeded(cudaError_t error, int device, char message[MESSAGE_SIZE]) {
    if (error != cudaSuccess)
        text_format(message, MESSAGE_SIZE, "CUDA cannot use device %d: %s (%s)", device,
                    cudaGetErrorString(error), cudaGetErrorName(error));
    return error == cudaSuccess;
}

bool platform_enter(int device, struct thread_state *saved, char message[MESSAGE_SIZE]) {
    CUcontext context;
    get_context(&context);
    saved->context = context;
    saved->capture_mode = platform_swap_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    const bool entered = succeeded(cudaSetDevice(device), device, message);
    if (!entered)
        platform_leave(saved);
    return entered;
}

// cudaSetDevice() cannot restore a thread that had no context: it would make one on device 0.
void platform_leave(const struct thread_state *saved) {
    __typeof__(cuCtxSetCurrent) *set = driver_function("cuCtxSetCurrent");
    (void)cudaGetLastError();
    platform_swap_capture_mode(saved->capture_mode);
    if (set)
        set(saved->context);
}

static void format_uuid(const cudaUUID_t *uuid, char text[GPU_NAME_SIZE]) {
    text_format(text, GPU_NAME_SIZE, "GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        text_append(text, GPU_NAME_SIZE, "%s%02x", i % 2 == 0 && i != 2 && i <= 10 ? "-" : "",
                    (unsigned char)uuid->bytes[i]);
}

bool platform_identify(int device, struct guest_gpu *gpu, char message[MESSAGE_SIZE]) {
    struct gpu_identity *identity = &gpu->identity;
    struct cudaDeviceProp properties;
    if (!succeeded(cudaGetDeviceProperties(&properties, device), device, message))
        return false;
    identity->platform = PLATFORM_NVIDIA;
    TEXT_FORMAT(identity->id, "%04x:%02x:%02x.0", properties.pciDomainID, properties.pciBusID,
                properties.pciDeviceID);
    TEXT_SET(identity->model, properties.name);
    TEXT_FORMAT(identity->arch, "sm_%d%d", properties.major, properties.minor);
    if (strstr(properties.name, " MIG ")) // whose UUID is the instance's, not the card's
        gpu->only_part = "the job has a MIG instance";
    else
        format_uuid(&properties.uuid, identity->uuid);
    if (strtod(getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") ?: "100", NULL) < 100)
        gpu->only_part = "MPS limits the job's units";
    return true;
}

bool platform_is_capturing(hipStream_t stream) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    return cudaStreamIsCapturing(stream, &status) == cudaErrorStreamCaptureImplicit ||
           status != cudaStreamCaptureStatusNone;
}

const char *platform_runtime_file(void) {
    return "";
}
