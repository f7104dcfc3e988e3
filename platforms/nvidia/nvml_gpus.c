#include "platforms/nvidia/nvml_gpus.h"

#include <string.h>

#include "platforms/host/parallel.h"
#include "platforms/nvidia/access.h"
#include "platforms/nvidia/damage.h"
#include "platforms/nvidia/links.h"
#include "platforms/nvidia/telemetry.h"

struct nvml_node {
    const struct inspect_request *request;
    struct nvml nvml;
    nvmlDevice_t devices[MAX_GPUS];
};

static nvmlReturn_t read_text(nvmlReturn_t (*query)(nvmlDevice_t, char *, unsigned),
                              struct nvml_gpu *device, char *text, size_t size) {
    char answer[128] = "";
    const nvmlReturn_t error =
        nvml_note_status(device, query(device->device, answer, sizeof answer - 1));
    if (!error)
        text_format(text, size, "%s", answer);
    return error;
}

#define READ_TEXT(device, name, array) read_text((device)->nvml->name, device, array, sizeof(array))

// NVML counts FP32 lanes, not SMs. 0 for an architecture that we do not know.
static unsigned cores_per_unit(int major, int minor) {
    if (major == 7 || (major == 8 && minor == 0))
        return 64;
    return major >= 8 && major <= 12 ? 128 : 0;
}

static void read_architecture(struct nvml_gpu *device, struct gpu_identity *identity) {
    int major = 0, minor = 0;
    if (NVML_ASK(device, DeviceGetCudaComputeCapability, &major, &minor))
        return;
    TEXT_FORMAT(identity->arch, "sm_%d%d", major, minor);
    const unsigned per_unit = cores_per_unit(major, minor);
    unsigned cores = 0;
    if (per_unit && !NVML_ASK(device, DeviceGetNumGpuCores, &cores) && cores &&
        cores % per_unit == 0)
        identity->units = (int32_t)(cores / per_unit);
}

// Returns the error of the UUID's query: without that no worker can select the GPU.
static nvmlReturn_t read_identity(struct nvml_gpu *device, struct gpu_identity *identity) {
    const nvmlReturn_t error = READ_TEXT(device, DeviceGetUUID, identity->uuid);
    TEXT_SET(identity->selector, identity->uuid);
    READ_TEXT(device, DeviceGetName, identity->model);
    READ_TEXT(device, DeviceGetSerial, identity->serial);
    READ_TEXT(device, DeviceGetBoardPartNumber, identity->part_number);
    READ_TEXT(device, DeviceGetVbiosVersion, identity->firmware);
    unsigned minor = 0;
    if (!NVML_ASK(device, DeviceGetMinorNumber, &minor))
        TEXT_FORMAT(identity->device, "/dev/nvidia%u", minor);
    identity->warp_size = 32;
    read_architecture(device, identity);
    return error;
}

static void inspect_gpu(const void *context, int position, struct gpu_inspection *gpu) {
    const struct nvml_node *node = context;
    struct nvml_gpu device = {.nvml = &node->nvml, .device = node->devices[position]};

    const nvmlReturn_t error = read_identity(&device, &gpu->identity);
    nvidia_read_telemetry(&device, &gpu->telemetry.readings);
    if (node->request->thorough)
        nvidia_check_inforom(&device, &gpu->telemetry.readings);
    if (error || device.lost) {
        struct nvml_problem problem;
        nvml_explain(&node->nvml, device.lost ? NVML_ERROR_GPU_IS_LOST : error, &problem);
        gpu_restrict_without_owner(gpu, problem.access, problem.message);
    } else {
        pci_limit_to_slot(PCI_FOLDER(node->request->sysfs, gpu->identity.id),
                          &gpu->telemetry.readings);
        nvidia_check_access(&device, node->request, gpu);
    }
    if (device.needs_reset)
        gpu->telemetry.readings.reset_required = 1;
    if (device.inforom_corrupt)
        gpu->telemetry.readings.inforom_corrupt = 1;
}

// Finds the GPU's full PCI address. NVML may omit the function, which is not 0 under some
// hypervisors. In that case take the first GPU at that PCI device that has not been matched yet.
static void find_address(const nvmlPciInfo_t *pci, const struct pci_bus *bus,
                         struct platform_inspection *inspection, char id[GPU_ID_SIZE]) {
    char device[GPU_ID_SIZE];
    TEXT_FORMAT(device, "%04x:%02x:%02x.", pci->domain, pci->bus, pci->device);
    const char *function = memchr(pci->busId, '.', sizeof pci->busId - 1);
    text_format(id, GPU_ID_SIZE, "%s%.1s", device, function ? function + 1 : "0");
    if (pci_has_gpu(bus, id) && !inspection_find_card(inspection, id))
        return;
    for (const struct pci_gpu *found = bus->gpus; found < bus->gpus + bus->count; found++)
        if (text_after(found->address, device) && !found->virtual_function &&
            !inspection_find_card(inspection, found->address)) {
            text_format(id, GPU_ID_SIZE, "%s", found->address);
            return;
        }
}

static nvmlReturn_t add_gpu(struct nvml_node *node, const struct pci_bus *bus, unsigned index,
                            struct platform_inspection *inspection) {
    nvmlDevice_t *device = &node->devices[inspection->gpu_count];
    nvmlPciInfo_t pci = {.domain = 0};
    nvmlReturn_t error = node->nvml.DeviceGetHandleByIndex_v2(index, device);
    if (error || (error = node->nvml.DeviceGetPciInfo_v3(*device, &pci)))
        return error;
    char id[GPU_ID_SIZE];
    find_address(&pci, bus, inspection, id);
    inspection_add(inspection, PLATFORM_NVIDIA, id)->identity.index = (int32_t)index;
    return NVML_SUCCESS;
}

bool nvml_inspect(const struct inspect_request *request, const struct pci_bus *bus,
                  struct platform_inspection *inspection, struct nvml_problem *problem) {
    static struct nvml_node node;
    node.request = request;
    if (!nvml_start(&node.nvml, problem))
        return false;

    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    if (!node.nvml.SystemGetDriverVersion(version, sizeof version))
        TEXT_SET(inspection->driver.version, version);

    unsigned count = 0;
    nvmlReturn_t last_error = node.nvml.DeviceGetCount_v2(&count);
    for (unsigned index = 0; index < count && index < MAX_GPUS; index++) {
        const nvmlReturn_t error = add_gpu(&node, bus, index, inspection);
        last_error = error ? error : last_error;
    }
    *problem = (struct nvml_problem){
        ACCESS_MISSING, "on the PCI bus, but NVML does not list it; see the kernel's log"};
    if (last_error) {
        nvml_explain(&node.nvml, last_error, problem);
        TEXT_SET(inspection->driver.message, problem->message);
    }
    inspect_in_parallel(inspection, inspect_gpu, &node, GPU_INSPECTION_TIMEOUT_MS);
    nvidia_expect_links(inspection);
    return true;
}
