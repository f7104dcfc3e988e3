#include "platforms/host/pci.h"

#include <string.h>
#include <unistd.h>

// Instinct MI300 and later call themselves accelerators. Sound and NVSwitches are neither.
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };

static unsigned read_id(const char *folder, const char *name) {
    const double id = file_read_number(PATH("%s/%s", folder, name));
    return id <= 0xffffff ? (unsigned)id : 0;
}

static bool is_gpu(const char *folder, enum pci_vendor vendor) {
    if (read_id(folder, "vendor") != vendor)
        return false;
    const unsigned class = read_id(folder, "class") >> 16;
    return class == CLASS_DISPLAY || class == CLASS_ACCELERATOR;
}

void pci_list_gpus(const char *sysfs, enum pci_vendor vendor, struct pci_bus *bus) {
    CLEANUP(globfree) glob_t devices = folder_list(sysfs, "bus/pci/devices/*");
    bus->count = 0;
    for (size_t i = 0; i < devices.gl_pathc && bus->count < MAX_GPUS; i++) {
        const char *folder = devices.gl_pathv[i];
        if (!is_gpu(folder, vendor))
            continue;
        struct pci_gpu *gpu = &bus->gpus[bus->count++];
        TEXT_SET(gpu->address, basename(folder));
        link_read_name(PATH("%s/driver", folder), gpu->driver, sizeof gpu->driver);
        gpu->device_id = read_id(folder, "device");
        gpu->virtual_function = access(PATH("%s/physfn", folder), F_OK) == 0;
    }
}

bool pci_has_gpu(const struct pci_bus *bus, const char *address) {
    for (int i = 0; i < bus->count; i++)
        if (strcmp(bus->gpus[i].address, address) == 0)
            return true;
    return false;
}

// The kernel caches `vendor`, but reads `config` from the device, and silence reads as all ones.
// So does a virtual function's vendor, but not the class that follows it.
static bool require_answer(const char *folder, struct gpu_inspection *gpu) {
    char header[13];
    file_read(PATH("%s/config", folder), header, sizeof header);
    if (strspn(header, "\xff") < sizeof header - 1)
        return true;
    gpu_restrict(gpu, ACCESS_MISSING, "it has fallen off the PCI bus; power-cycle the node");
    return false;
}

bool pci_explain_absence(const char *sysfs, const struct pci_gpu *device, const char *driver,
                         struct gpu_inspection *gpu) {
    if (device->driver[0] && strcmp(device->driver, driver) != 0)
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "bound to %s, not to %s; if that is meant, add it to gpus.exclude",
                     device->driver, driver);
    else if (require_answer(PCI_FOLDER(sysfs, device->address), gpu) && !device->driver[0])
        gpu_restrict(gpu, ACCESS_MISSING,
                     "on the PCI bus, but %s is not bound to it; see the kernel's log", driver);
    return gpu->access != ACCESS_IDLE;
}

// A virtual machine's ports state widths that have nothing to do with the real link.
void pci_limit_to_slot(const char *folder, struct readings *readings) {
    const double slot = file_read_number(PATH("%s/../max_link_width", folder));
    if (slot >= readings->pcie_width && slot < readings->pcie_max_width)
        readings->pcie_max_width = slot;
}
