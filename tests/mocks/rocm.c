// A stand-in for HIP's runtime, which names its GPUs but runs nothing. They are the four partitions
// of 0000:0a:00, then those of 0000:0b:00, and ROCR_VISIBLE_DEVICES picks them by position. The
// first card has its partitions' numbers in the top bits, as with some drivers.
//
//   MOCK_RUNTIME_ERROR  the error with which it starts
//   MOCK_HIP_VERSION    its version, as HIP_VERSION counts; else N.0 if its file ends in .so.N
//   MOCK_GPU_OPENS      if set, the GPU has properties and can be opened
//   MOCK_PINS           if set, the host's memory can be pinned
//   MOCK_ARCH           the name of its architecture
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// What follows the first `device` entries of ROCR_VISIBLE_DEVICES, or NULL if it has no more.
static const char *selector(uint64_t device) {
    const char *visible = getenv("ROCR_VISIBLE_DEVICES");
    for (; visible && device > 0; device--)
        visible = strchr(visible, ',') ? strchr(visible, ',') + 1 : NULL;
    return visible;
}

static unsigned location(uint64_t device) {
    const unsigned position =
        (unsigned)(selector(device) ? strtoul(selector(device), NULL, 10) : device);
    return (0x0a + position / 4) << 8 | position % 4 << (position < 4 ? 28 : 0);
}

static int gpu_count(void) {
    int count = 0;
    while (selector((uint64_t)count))
        count++;
    return count ?: 8;
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion) {
    const char *version = getenv("MOCK_HIP_VERSION");
    Dl_info self;
    dladdr(location, &self);
    const char *suffix = strstr(self.dli_fname, ".so.");
    *runtimeVersion = version  ? (int)strtol(version, NULL, 10)
                      : suffix ? (int)strtol(suffix + 4, NULL, 10) * 10000000
                               : HIP_VERSION;
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count) {
    const char *error = getenv("MOCK_RUNTIME_ERROR");
    if (error)
        return (hipError_t)strtol(error, NULL, 10);
    *count = getenv("HIP_VISIBLE_DEVICES") ? 0 : gpu_count();
    return *count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device) {
    snprintf(pciBusId, (size_t)len, "0000:%02x:00.0", location((uint64_t)device) >> 8 & 0xff);
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
    (void)deviceId;
    *pi = attr == hipDeviceAttributeWarpSize              ? 64
          : attr == hipDeviceAttributeMultiprocessorCount ? 4
                                                          : 1024;
    return getenv("MOCK_GPU_OPENS") ? hipSuccess : hipErrorOutOfMemory;
}

static hipError_t last_error;

hipError_t hipPeekAtLastError(void) {
    return last_error;
}

hipError_t hipFree(void *ptr) {
    (void)ptr;
    return last_error = hipErrorInvalidValue;
}

// As before HIP 7, its success clears the last error.
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    static hipStreamCaptureMode current;
    const hipStreamCaptureMode old = current;
    current = *mode;
    *mode = old;
    return last_error = hipSuccess;
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned flags) {
    (void)flags;
    *ptr = getenv("MOCK_PINS") ? malloc(size) : NULL;
    return *ptr ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipGetDevice(int *deviceId) {
    *deviceId = 0;
    return hipSuccess;
}

hipError_t hipSetDevice(int deviceId) {
    (void)deviceId;
    return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t *event) {
    *event = NULL;
    return hipSuccess;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
static const void *kernels[256];
static size_t kernel_count;

// Like the real one, it knows a module by the number at its start.
void **__hipRegisterFatBinary(void *code) {
    return *(const uint32_t *)code == 0x48495046 ? code : NULL;
}

void __hipRegisterFunction(void **module, const void *address) {
    if (module && kernel_count < sizeof kernels / sizeof *kernels)
        kernels[kernel_count++] = address;
}

void __hipRegisterVar(void) {}
// NOLINTEND(bugprone-reserved-identifier)

hipError_t hipFuncGetAttributes(struct hipFuncAttributes *attr, const void *func) {
    (void)attr;
    for (size_t i = 0; i < kernel_count; i++)
        if (kernels[i] == func)
            return hipSuccess;
    return hipErrorInvalidDeviceFunction;
}

// Agent 0 is a CPU, and the others are the GPUs.
hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void *), void *data) {
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (int agent = 0; !status && agent <= gpu_count(); agent++)
        status = callback((hsa_agent_t){(uint64_t)agent}, data);
    return status;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
    if (attribute == HSA_AGENT_INFO_DEVICE)
        *(hsa_device_type_t *)value = agent.handle ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU;
    else if (attribute == HSA_AGENT_INFO_NAME)
        snprintf(value, 64, "%s", getenv("MOCK_ARCH") ?: "");
    else if ((int)attribute == HSA_AMD_AGENT_INFO_BDFID)
        *(uint32_t *)value = agent.handle ? location(agent.handle - 1) : 0;
    else
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    return HSA_STATUS_SUCCESS;
}
