// The GPUs on the PCI bus, whatever their driver makes of them.
#pragma once

#include "platforms/host/files.h"
#include "platforms/host/kernel_log.h"

enum pci_vendor { PCI_VENDOR_AMD = 0x1002, PCI_VENDOR_NVIDIA = 0x10de };

struct pci_gpu {
    char address[GPU_ID_SIZE];
    char driver[GPU_NAME_SIZE]; // empty if none is bound
    unsigned vendor_id, device_id;
    bool virtual_function; // seen from the host, which keeps it for a guest
    bool vga;
    bool display_adapter; // a VGA device on a node that also has GPUs made for computing
};

struct pci_bus {
    struct pci_gpu gpus[MAX_GPUS];
    int count;
};

// The folder of a device, until the end of the statement.
#define PCI_FOLDER(sysfs, address) PATH("%s/bus/pci/devices/%s", sysfs, address)

void pci_list_gpus(const char *sysfs, enum pci_vendor vendor, struct pci_bus *bus);
bool pci_has_gpu(const struct pci_bus *bus, const char *address);

// Whether `port` lies on the way from the host to the device at `address`.
bool pci_is_below(const char *sysfs, const char *address, const char *port);

// Makes `gpu` missing and returns false if the device in `folder` does not answer on the bus.
bool pci_require_response(const char *folder, struct gpu_inspection *gpu);

// For a GPU that the vendor's `driver` does not offer: restricts it and returns true if the bus or
// the log shows why. That is another driver or none, a device that no longer answers, one that the
// driver declines by design, or a display adapter.
bool pci_explain_absence(const char *sysfs, const struct pci_gpu *device, const char *driver,
                         struct kernel_log *log, struct gpu_inspection *gpu);

// 1 if an IOMMU translates the addresses that the device in `folder` uses, 0 if one passes them
// through, and NAN if there is none.
double pci_iommu_translates(const char *folder);

// Lowers `pcie_max_width` to what the port above `folder` offers. A narrow link with no real port
// above it has no width to expect.
void pci_limit_to_slot(const char *folder, struct readings *readings);
