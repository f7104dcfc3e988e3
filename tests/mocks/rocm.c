// Preloaded into the AMD worker: a runtime that gets as far as naming its GPUs. They are the four
// partitions of 0000:0a:00, then those of 0000:0b:00, and ROCR_VISIBLE_DEVICES picks one by
// position. The first card has its partitions' numbers in the top bits, as with some drivers.
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned location(void) {
    const char *visible = getenv("ROCR_VISIBLE_DEVICES");
    const unsigned position = visible ? (unsigned)strtoul(visible, NULL, 10) : 0;
    return (0x0a + position / 4) << 8 | position % 4 << (position < 4 ? 28 : 0);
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
    (void)attr;
    (void)deviceId;
    *pi = 0;
    return hipErrorOutOfMemory;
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
