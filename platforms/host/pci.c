#include "platforms/host/pci.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

// Instinct MI300 and later have the accelerator class. Audio functions and NVSwitches have neither
// class.
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12, SUBCLASS_VGA = 0x0300 };
enum { RESPONSE_TRIES = 20, RESPONSE_PAUSE_US = 100000, WIDEST_REAL_PORT = 16 };

static unsigned read_id(const char *folder, const char *name) {
    const double id = file_read_number(PATH("%s/%s", folder, name));
    return id <= 0xffffff ? (unsigned)id : 0;
}

static bool is_gpu(const char *folder) {
    const unsigned class = read_id(folder, "class") >> 16;
    return class == CLASS_DISPLAY || class == CLASS_ACCELERATOR;
}

void pci_list_gpus(const char *sysfs, enum pci_vendor vendor, struct pci_bus *bus) {
    CLEANUP(globfree) glob_t devices = folder_list(sysfs, "bus/pci/devices/*");
    bool has_accelerator = false;
    bus->count = 0;
    for (size_t i = 0; i < devices.gl_pathc && bus->count < MAX_GPUS; i++) {
        const char *folder = devices.gl_pathv[i];
        const unsigned maker = read_id(folder, "vendor");
        if ((maker != PCI_VENDOR_AMD && maker != PCI_VENDOR_NVIDIA) || !is_gpu(folder))
            continue;
        const bool vga = read_id(folder, "class") >> 8 == SUBCLASS_VGA;
        has_accelerator |= !vga;
        if (maker != vendor)
            continue;
        struct pci_gpu *gpu = &bus->gpus[bus->count++];
        TEXT_SET(gpu->address, basename(folder));
        link_read_name(PATH("%s/driver", folder), gpu->driver, sizeof gpu->driver);
        gpu->vendor_id = maker;
        gpu->device_id = read_id(folder, "device");
        gpu->virtual_function = access(PATH("%s/physfn", folder), F_OK) == 0;
        gpu->vga = vga;
    }
    for (int i = 0; i < bus->count; i++)
        bus->gpus[i].display_adapter = bus->gpus[i].vga && has_accelerator;
}

bool pci_has_gpu(const struct pci_bus *bus, const char *address) {
    for (int i = 0; i < bus->count; i++)
        if (strcmp(bus->gpus[i].address, address) == 0)
            return true;
    return false;
}

bool pci_is_below(const char *sysfs, const char *address, const char *port) {
    CLEANUP(freep) char *folder = realpath(PCI_FOLDER(sysfs, address), NULL);
    return folder && strstr(folder, PATH("/%s/", port));
}

// Reads `config`, which comes from the device, unlike the cached `vendor`. A device that does not
// respond reads as all ones. So does a virtual function's vendor id, so the class after it is
// checked too.
static bool device_responds(const char *folder) {
    char header[13];
    file_read(PATH("%s/config", folder), header, sizeof header);
    return strspn(header, "\xff") < sizeof header - 1;
}

// Retries, because a healthy device also stops responding for a moment during a reset.
bool pci_require_response(const char *folder, struct gpu_inspection *gpu) {
    for (int tries = 0; tries < RESPONSE_TRIES; tries++) {
        if (device_responds(folder))
            return true;
        usleep(RESPONSE_PAUSE_US);
    }
    gpu_restrict(gpu, ACCESS_MISSING, "it has fallen off the PCI bus; power-cycle the node");
    return false;
}

// The driver's word on why it does not offer `device`, or NULL. Some lines name only a model,
// or no GPU at all, so the one that is most surely about this card counts. A line that names none
// is most likely about an old or integrated VGA card, so it never excuses an accelerator.
static const struct driver_event *find_refusal(const struct pci_gpu *device,
                                               struct kernel_log *log) {
    char model[GPU_ID_SIZE];
    TEXT_FORMAT(model, "%x:%x", device->vendor_id, device->device_id);
    const struct driver_event *found = kernel_log_find(log, device->address, EVENT_DECLINED);
    found = found ?: kernel_log_find(log, device->address, EVENT_INIT_FAILED);
    found = found ?: kernel_log_find(log, model, EVENT_INIT_FAILED);
    found = found ?: kernel_log_find(log, model, EVENT_DECLINED);
    return found || !device->vga ? found : kernel_log_find(log, UNNAMED_DEVICE, EVENT_DECLINED);
}

bool pci_explain_absence(const char *sysfs, const struct pci_gpu *device, const char *driver,
                         struct kernel_log *log, struct gpu_inspection *gpu) {
    if (device->driver[0] && strcmp(device->driver, driver) != 0) {
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "bound to %s, not to %s; if that is meant, add it to gpus.exclude",
                     device->driver, driver);
        return true;
    }
    if (!pci_require_response(PCI_FOLDER(sysfs, device->address), gpu))
        return true;

    const struct driver_event *refusal = find_refusal(device, log);
    if (refusal && strcmp(refusal->name, EVENT_DECLINED) == 0)
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "%s declines it by design (%s); change the driver or the slot, or add it to "
                     "gpus.exclude",
                     driver, refusal->text);
    else if (device->display_adapter && !refusal)
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "a display GPU that %s does not offer for computing; add it to gpus.exclude",
                     driver);
    else if (!device->driver[0])
        gpu_restrict(gpu, ACCESS_MISSING, "on the PCI bus, but %s is not bound to it; %s", driver,
                     refusal ? refusal->text : "see the kernel's log");
    return gpu->access != ACCESS_IDLE;
}

double pci_iommu_translates(const char *folder) {
    char type[16];
    file_read(PATH("%s/iommu_group/type", folder), type, sizeof type);
    return type[0] ? (double)(text_after(type, "DMA") != NULL) : (double)NAN;
}

// A virtual machine has no port, or one that states 1 or 32 lanes whatever the real link, and
// clouds give some GPUs 8 lanes by design.
void pci_limit_to_slot(const char *folder, struct readings *readings) {
    const double slot = file_read_number(PATH("%s/../max_link_width", folder));
    const bool real_port = slot >= readings->pcie_width && slot <= WIDEST_REAL_PORT;
    if (readings->pcie_width < readings->pcie_max_width)
        readings->pcie_max_width = real_port ? fmin(slot, readings->pcie_max_width) : (double)NAN;
}
