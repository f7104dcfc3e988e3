#include "platforms/inspect.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "platforms/amd/events.h"
#include "platforms/amd/identity.h"
#include "platforms/amd/telemetry.h"
#include "platforms/amd/use.h"
#include "platforms/host/device_file.h"
#include "platforms/host/parallel.h"

enum { RESET_TRIES = 150, RESET_PAUSE_US = 100000 };

struct amd_node {
    const struct inspect_request *request;
    struct kfd_topology topology;
    struct pci_bus bus;
    bool reads_for_card[MAX_GPUS];
};

// Only AMD's packaged module has its own version. For the in-tree module, report the kernel's
// release.
static void read_driver_version(const char *sysfs, struct driver_info *driver) {
    struct utsname kernel;
    file_read_line(PATH("%s/module/amdgpu/version", sysfs), driver->version,
                   sizeof driver->version);
    if (!driver->version[0] && uname(&kernel) == 0)
        TEXT_SET(driver->version, kernel.release);
}

// The module adds its GPUs one by one, which can take minutes.
static bool driver_is_loading(const char *sysfs) {
    char state[16];
    file_read(PATH("%s/module/amdgpu/initstate", sysfs), state, sizeof state);
    return strcmp(state, "coming") == 0;
}

static void require_device_files(struct platform_inspection *inspection) {
    // The runtime skips a render node that is absent or denied by a cgroup. But if the file mode of
    // any one denies access, it does not start at all.
    const char *forbidden = NULL;
    for (int i = 0; i < inspection->gpu_count; i++)
        if (device_file_error(inspection->gpus[i].identity.device) == EACCES)
            forbidden = inspection->gpus[i].identity.device;

    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        if (device_file_require("/dev/kfd", gpu) &&
            device_file_require(gpu->identity.device, gpu) && forbidden)
            device_file_require(forbidden, gpu);
    }
}

// Adds the GPUs that are on the PCI bus but not in KFD's topology, each with the reason.
static void add_unlisted_gpus(const struct amd_node *node, struct kernel_log *log,
                              struct platform_inspection *inspection) {
    for (int i = 0; i < node->bus.count; i++) {
        const struct pci_gpu *device = &node->bus.gpus[i];
        if (device->virtual_function || inspection_find_card(inspection, device->address))
            continue;
        struct gpu_inspection *gpu = inspection_add(inspection, PLATFORM_AMD, device->address);
        if (!gpu)
            return;
        amd_name_model(device->device_id, &gpu->identity);
        if (pci_explain_absence(node->request->sysfs, device, "amdgpu", log, gpu))
            continue;
        if (node->topology.unreadable > 0)
            gpu_restrict(gpu, ACCESS_PERMISSION_DENIED,
                         "may not read its node in %s/class/kfd/kfd/topology; give the container "
                         "or job its render node, or add it to gpus.exclude",
                         node->request->sysfs);
        else
            gpu_restrict(gpu, ACCESS_MISSING,
                         "on the PCI bus, but not in KFD's topology; see the kernel's log");
    }
}

// KFD rejects every new process while it resets any card, so a worker started now would fail on a
// healthy GPU. We wait instead of reporting the GPUs as busy, which would hide a hang of our own
// kernel that caused the reset.
static void wait_for_reset_to_end(const char *card) {
    for (int tries = 0; tries < RESET_TRIES && amd_is_resetting(card); tries++)
        usleep(RESET_PAUSE_US);
}

static void read_card_telemetry(const void *context, int position, struct gpu_inspection *gpu) {
    const struct amd_node *node = context;
    if (!node->reads_for_card[position])
        return;
    const char *sysfs = node->request->sysfs, *card = gpu->identity.card;
    wait_for_reset_to_end(PCI_FOLDER(sysfs, card));
    // KFD goes on listing a card that has fallen off the bus.
    if (pci_require_response(PCI_FOLDER(sysfs, card), gpu))
        amd_read_telemetry(sysfs, &gpu->identity, &gpu->telemetry.readings);
}

// Each reading is a request to the card's firmware, so read a card once and copy the result to its
// other partitions.
static void read_all_cards(struct amd_node *node, struct platform_inspection *inspection) {
    for (int i = 0; i < node->topology.count; i++) {
        const struct gpu_inspection *gpu = &inspection->gpus[i];
        node->reads_for_card[i] = inspection_find_card(inspection, gpu->identity.card) == gpu;
    }
    inspect_in_parallel(inspection, read_card_telemetry, node, GPU_INSPECTION_TIMEOUT_MS);
    for (int i = 0; i < node->topology.count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        const struct gpu_inspection *first = inspection_find_card(inspection, gpu->identity.card);
        gpu->telemetry.readings = first->telemetry.readings;
        if (first->access == ACCESS_MISSING)
            gpu_restrict(gpu, ACCESS_MISSING, "%s", first->message);
    }
}

// Call this after read_all_cards(), which waits for resets: during one, a card's id and partitions
// cannot be read.
static void read_identity_and_use(const void *context, int position, struct gpu_inspection *gpu) {
    const struct amd_node *node = context;
    if (gpu->access == ACCESS_MISSING)
        return;
    amd_identify_card(PCI_FOLDER(node->request->sysfs, gpu->identity.card), &gpu->identity);
    if (position < node->topology.count)
        amd_check_use(node->request, &node->topology, position, gpu);
}

static void set_driver_status(const struct amd_node *node, struct platform_inspection *inspection) {
    struct driver_info *driver = &inspection->driver;
    if (driver_is_loading(node->request->sysfs))
        driver_set_unavailable(driver, "amdgpu is still loading");
    else if (node->topology.count > 0)
        driver->status = DRIVER_READY;
    else
        driver_set_status_without_gpus(inspection, "KFD lists no GPU; check that amdgpu is loaded");
    if (node->topology.unreadable > 0 && !driver->message[0])
        TEXT_FORMAT(driver->message, "%d of KFD's nodes may not be read, and are not probed",
                    node->topology.unreadable);
    if (driver->status == DRIVER_READY)
        read_driver_version(node->request->sysfs, driver);
}

void amd_inspect(const struct inspect_request *request, struct platform_inspection *inspection) {
    static struct amd_node node;
    static struct kernel_log log;
    node.request = request;
    log.parse = amdgpu_parse;

    kfd_read_topology(request->sysfs, &node.topology);
    if (node.topology.count > 0)
        kernel_log_start(&log);
    pci_list_gpus(request->sysfs, PCI_VENDOR_AMD, &node.bus);
    amd_identify_nodes(&node.topology, &node.bus, inspection);
    require_device_files(inspection);
    add_unlisted_gpus(&node, &log, inspection);
    read_all_cards(&node, inspection);
    inspect_in_parallel(inspection, read_identity_and_use, &node, GPU_INSPECTION_TIMEOUT_MS);
    amd_expect_links(inspection);
    set_driver_status(&node, inspection);
    kernel_log_finish(&log, request->sysfs, inspection);
    amd_interpret_events(inspection);
}
