// We share the job's own HIP, and with it each thread's current device and last error.
#include "platforms/guest.h"

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <string.h>

#include "platforms/amd/binding.h"
#include "platforms/amd/search.h"
#include "platforms/amd/topology.h"

// Before HIP 7, any call that succeeds clears the thread's last error, which the job has yet to
// read. A poll that found work still running is no error.
static bool job_has_error(void) {
    const hipError_t error = hipPeekAtLastError();
    return error != hipSuccess && error != hipErrorNotReady;
}

int platform_current_device(void) {
    char message[MESSAGE_SIZE];
    int device = 0;
    if (!hip_bind(HIP_MAPPED, message))
        return UNKNOWN;
    if (!job_has_error() && hipGetDevice(&device) != hipSuccess)
        (void)hipGetLastError();
    return device;
}

int platform_swap_capture_mode(int mode) {
    // Any other mode is being restored, which must happen even after an error.
    if (mode == hipStreamCaptureModeRelaxed && job_has_error())
        return UNKNOWN;
    hipStreamCaptureMode swapped = (hipStreamCaptureMode)mode;
    return hipThreadExchangeStreamCaptureMode(&swapped) == hipSuccess ? (int)swapped
                                                                      : hipStreamCaptureModeGlobal;
}

bool platform_enter(int device, struct thread_state *saved, char message[MESSAGE_SIZE]) {
    if (!hip_bind(HIP_MAPPED_OR_INSTALLED, message))
        return false;
    if (job_has_error()) {
        text_format(message, MESSAGE_SIZE, "HIP has an error that is not ours: %s",
                    hipGetErrorName(hipPeekAtLastError()));
        return false;
    }
    hipError_t error = hipGetDevice(&saved->device);
    if (error == hipSuccess)
        error = hipSetDevice(device);
    if (error != hipSuccess) {
        text_format(message, MESSAGE_SIZE, "HIP cannot use device %d: %s", device,
                    hipGetErrorName(error));
        (void)hipGetLastError();
        return false;
    }
    saved->capture_mode = platform_swap_capture_mode(hipStreamCaptureModeRelaxed);
    return true;
}

void platform_leave(const struct thread_state *saved) {
    platform_swap_capture_mode(saved->capture_mode);
    (void)hipSetDevice(saved->device);
    (void)hipGetLastError();
}

struct agent_search {
    const char *address; // as HIP gives it, which names only the card
    struct gpu_identity *identity;
    int found;
};

static hsa_status_t match_agent(hsa_agent_t agent, void *context) {
    struct agent_search *search = context;
    hsa_device_type_t type = HSA_DEVICE_TYPE_CPU;
    uint32_t location = 0, domain = 0;
    char card[GPU_ID_SIZE], name[GPU_NAME_SIZE + 1] = "";
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    hsa_agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_BDFID, &location);
    hsa_agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_DOMAIN, &domain);
    location = kfd_location(location);
    TEXT_FORMAT(card, "%04x:%02x:%02x.", domain, location >> 8 & 0xff, location >> 3 & 0x1f);
    if (type != HSA_DEVICE_TYPE_GPU || strncasecmp(card, search->address, strlen(card)) != 0)
        return HSA_STATUS_SUCCESS;

    TEXT_FORMAT(search->identity->id, "%s%x", card,
                search->found++ == 0 ? location & KFD_FUNCTION_BITS : 0);
    hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name);
    TEXT_SET(search->identity->arch, name);
    hsa_agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_PRODUCT_NAME, name);
    TEXT_SET(search->identity->model, name);
    return HSA_STATUS_SUCCESS;
}

// HIP's own structure of properties changes between versions, so this asks the layer below.
bool platform_identify(int device, struct guest_gpu *gpu, char message[MESSAGE_SIZE]) {
    char address[GPU_NAME_SIZE] = "";
    struct agent_search search = {.address = address, .identity = &gpu->identity};
    if (hipDeviceGetPCIBusId(address, sizeof address, device) == hipSuccess)
        hsa_iterate_agents(match_agent, &search);
    if (search.found == 0) {
        text_format(message, MESSAGE_SIZE, "ROCm does not say which GPU device %d is", device);
        return false;
    }
    gpu->identity.platform = PLATFORM_AMD;
    gpu->partition_unknown = search.found > 1;
    if (getenv("HSA_CU_MASK") || getenv("ROC_GLOBAL_CU_MASK"))
        gpu->only_part = "a mask limits the job's units";
    return amd_has_code_for(gpu->identity.arch, message);
}

bool platform_is_capturing(hipStream_t stream) {
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    return hipStreamIsCapturing(stream, &status) == hipErrorStreamCaptureImplicit ||
           status != hipStreamCaptureStatusNone;
}

const char *platform_runtime_file(void) {
    void *const hip = hip_find_mapped();
    Dl_info found;
    return hip && dladdr(dlsym(hip, "hipGetDeviceCount"), &found) ? found.dli_fname : "";
}
