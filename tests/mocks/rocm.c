// A stand-in for HIP's runtime, which names its GPUs but runs nothing. They are the four partitions
// of 0000:0a:00, then those of 0000:0b:00, and ROCR_VISIBLE_DEVICES picks one by position. The
// first card has its partitions' numbers in the top bits, as with some drivers.
//
//   MOCK_RUNTIME_ERROR  the error with which it starts
//   MOCK_HIP_VERSION    its version, as HIP_VERSION counts; else N.0 if its file ends in .so.N
//   MOCK_GPU_OPENS      if set, the GPU has properties and can be opened
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned location(void) {
    const char *visible = getenv("ROCR_VISIBLE_DEVICES");
    const unsigned position = visible ? (unsigned)strtoul(visible, NULL, 10) : 0;
    return (0x0a + position / 4) << 8 | position % 4 << (position < 4 ? 28 : 0);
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
    *count = getenv("HIP_VISIBLE_DEVICES") ? 0 : getenv("ROCR_VISIBLE_DEVICES") ? 1 : 8;
    return *count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device) {
    (void)device;
    snprintf(pciBusId, (size_t)len, "0000:%02x:00.0", location() >> 8 & 0xff);
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
    (void)deviceId;
    *pi = attr == hipDeviceAttributeWarpSize              ? 64
          : attr == hipDeviceAttributeMultiprocessorCount ? 4
                                                          : 1024;
    return getenv("MOCK_GPU_OPENS") ? hipSuccess : hipErrorOutOfMemory;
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

// Agent 0 is a GPU and agent 1 a CPU.
hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void *), void *data) {
    const hsa_status_t status = callback((hsa_agent_t){0}, data);
    return status ? status : callback((hsa_agent_t){1}, data);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
    if (attribute == HSA_AGENT_INFO_DEVICE)
        *(hsa_device_type_t *)value = agent.handle ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU;
    else if ((int)attribute == HSA_AMD_AGENT_INFO_BDFID)
        *(uint32_t *)value = agent.handle ? 0 : location();
    else
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    return HSA_STATUS_SUCCESS;
}
