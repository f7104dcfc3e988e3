#include "platforms/nvidia/nvml_gpus.h"

#include "platforms/host/examine.h"
#include "platforms/host/pci.h"
#include "platforms/nvidia/access.h"
#include "platforms/nvidia/telemetry.h"

struct nvml_node {
    const struct inspect_request *request;
    struct nvml nvml;
    nvmlDevice_t devices[MAX_GPUS];
};

static nvmlReturn_t read_text(nvmlReturn_t (*query)(nvmlDevice_t, char *, unsigned),
                              nvmlDevice_t device, char *text, size_t size) {
    char answer[128] = "";
    const nvmlReturn_t error = query(device, answer, sizeof answer - 1);
    if (!error)
        text_format(text, size, "%s", answer);
    return error;
}

#define READ_TEXT(query, device, array) read_text(query, device, array, sizeof(array))

// NVML counts FP32 lanes, not SMs. 0 for an architecture that we do not know.
static unsigned cores_per_unit(int major, int minor) {
    if (major == 7 || (major == 8 && minor == 0))
        return 64;
    return major >= 8 && major <= 12 ? 128 : 0;
}

static void read_architecture(const struct nvml *nvml, nvmlDevice_t device,
                              struct gpu_identity *identity) {
    int major = 0, minor = 0;
    if (nvml->DeviceGetCudaComputeCapability(device, &major, &minor))
        return;
    TEXT_FORMAT(identity->arch, "sm_%d%d", major, minor);
    const unsigned per_unit = cores_per_unit(major, minor);
    unsigned cores = 0;
    if (per_unit && !nvml->DeviceGetNumGpuCores(device, &cores) && cores && cores % per_unit == 0)
        identity->units = (int32_t)(cores / per_unit);
}

// Returns the error of the UUID's query: without that no worker can select the GPU.
static nvmlReturn_t read_identity(const struct nvml *nvml, nvmlDevice_t device,
                                  struct gpu_identity *identity) {
    const nvmlReturn_t error = READ_TEXT(nvml->DeviceGetUUID, device, identity->uuid);
    TEXT_SET(identity->selector, identity->uuid);
    READ_TEXT(nvml->DeviceGetName, device, identity->model);
    READ_TEXT(nvml->DeviceGetSerial, device, identity->serial);
    READ_TEXT(nvml->DeviceGetVbiosVersion, device, identity->firmware);
    unsigned minor = 0;
    if (!nvml->DeviceGetMinorNumber(device, &minor))
        TEXT_FORMAT(identity->device, "/dev/nvidia%u", minor);
    identity->warp_size = 32;
    read_architecture(nvml, device, identity);
    return error;
}

static void examine(const void *context, int position, struct gpu_inspection *gpu) {
    const struct nvml_node *node = context;
    const struct nvml *nvml = &node->nvml;
    nvmlDevice_t device = node->devices[position];

    nvmlReturn_t error = read_identity(nvml, device, &gpu->identity);
    const nvmlReturn_t condition = nvidia_read_telemetry(nvml, device, &gpu->telemetry.readings);
    if (condition == NVML_ERROR_GPU_IS_LOST || condition == NVML_ERROR_RESET_REQUIRED)
        error = condition;
    if (error) {
        struct nvml_excuse excuse;
        nvml_explain(nvml, error, &excuse);
        gpu_restrict_without_owner(gpu, excuse.access, excuse.message);
        return;
    }
    pci_limit_to_slot(PCI_FOLDER(node->request->sysfs, gpu->identity.id), &gpu->telemetry.readings);
    nvidia_judge_access(nvml, device, node->request, gpu);
}

static nvmlReturn_t add_gpu(struct nvml_node *node, unsigned index, struct inspection *inspection) {
    nvmlDevice_t *device = &node->devices[inspection->gpu_count];
    nvmlPciInfo_t pci;
    nvmlReturn_t error = node->nvml.DeviceGetHandleByIndex_v2(index, device);
    if (error || (error = node->nvml.DeviceGetPciInfo_v3(*device, &pci)))
        return error;
    char id[GPU_ID_SIZE];
    TEXT_FORMAT(id, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    inspection_add(inspection, PLATFORM_NVIDIA, id)->identity.index = (int32_t)index;
    return NVML_SUCCESS;
}

bool nvml_inspect(const struct inspect_request *request, struct inspection *inspection,
                  struct nvml_excuse *excuse) {
    static struct nvml_node node;
    node.request = request;
    if (!nvml_start(&node.nvml, excuse))
        return false;

    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    if (!node.nvml.SystemGetDriverVersion(version, sizeof version))
        TEXT_SET(inspection->driver.version, version);

    unsigned count = 0;
    nvmlReturn_t last_error = node.nvml.DeviceGetCount_v2(&count);
    for (unsigned index = 0; index < count && index < MAX_GPUS; index++) {
        const nvmlReturn_t error = add_gpu(&node, index, inspection);
        last_error = error ? error : last_error;
    }
    *excuse = (struct nvml_excuse){
        ACCESS_MISSING, "on the PCI bus, but NVML does not list it; see the kernel's log"};
    if (last_error) {
        nvml_explain(&node.nvml, last_error, excuse);
        TEXT_SET(inspection->driver.message, excuse->message);
    }
    examine_gpus(inspection, examine, &node, EXAMINE_TIMEOUT_MS);
    return true;
}
