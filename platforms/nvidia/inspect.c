#include "platforms/inspect.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "platforms/host/device_file.h"
#include "platforms/host/kernel_log.h"
#include "platforms/host/pci.h"
#include "platforms/nvidia/nvml_gpus.h"
#include "platforms/nvidia/xid.h"

static void copy_value(const char *table, const char *key, char *text, size_t size) {
    const char *value = table_find(table, key);
    const size_t length = value ? strcspn(value, "\n") : 0;
    if (length > 0 && !memchr(value, '?', length)) // the driver's mark for what it cannot read
        text_format(text, size, "%.*s", (int)length, value);
}

// What the kernel's module says of a GPU, which needs no library. False if it is hidden from us.
static bool read_module_information(struct gpu_inspection *gpu) {
    struct gpu_identity *identity = &gpu->identity;
    char table[FILE_TEXT_SIZE];
    if (file_read(PATH("%s/proc/driver/nvidia/gpus/%s/information", host_root(), identity->id),
                  table, sizeof table) == -ENOENT)
        return false;
    copy_value(table, "Model", identity->model, sizeof identity->model);
    copy_value(table, "GPU UUID", identity->uuid, sizeof identity->uuid);
    copy_value(table, "Video BIOS", identity->firmware, sizeof identity->firmware);
    const double minor = table_number(table, "Device Minor");
    if (minor >= 0)
        TEXT_FORMAT(identity->device, "/dev/nvidia%.0f", minor);

    const char *excluded = table_find(table, "GPU Excluded");
    if (excluded && text_after(excluded, "Yes"))
        gpu_restrict(gpu, ACCESS_UNSUPPORTED,
                     "the driver is set to exclude it; add it to gpus.exclude too");
    return true;
}

// Finds out why NVML does not list a GPU that is on the bus. NVML silently omits those that a
// container or job was not given, and they must not be reported as missing.
static void explain_absence(bool nvml_started, const struct nvml_problem *problem,
                            struct gpu_inspection *gpu) {
    const bool shown = read_module_information(gpu);
    if (gpu->access != ACCESS_IDLE)
        return;
    if (problem->access == ACCESS_UNSUPPORTED) {
        gpu_restrict(gpu, problem->access, "%s", problem->message);
        return;
    }
    if (!nvml_started && !device_file_require("/dev/nvidiactl", gpu))
        return;
    if (nvml_started && !shown)
        gpu_restrict(gpu, ACCESS_PERMISSION_DENIED,
                     "this container was not given it; pass it in, or add it to gpus.exclude");
    else if (!gpu->identity.device[0] || device_file_require(gpu->identity.device, gpu))
        gpu_restrict_without_owner(gpu, problem->access, problem->message);
}

static void add_unlisted_gpus(const char *sysfs, const struct pci_bus *bus, bool nvml_started,
                              const struct nvml_problem *problem, struct kernel_log *log,
                              struct platform_inspection *inspection) {
    for (const struct pci_gpu *device = bus->gpus; device < bus->gpus + bus->count; device++) {
        if (device->virtual_function || inspection_find_card(inspection, device->address))
            continue;
        struct gpu_inspection *gpu = inspection_add(inspection, PLATFORM_NVIDIA, device->address);
        if (!gpu)
            return;
        TEXT_FORMAT(gpu->identity.model, "NVIDIA GPU 10de:%04x", device->device_id);
        if (!pci_explain_absence(sysfs, device, "nvidia", log, gpu))
            explain_absence(nvml_started, problem, gpu);
    }
}

// Old drivers do not report a recovery action. If such a driver answers queries about the GPU and
// its log asks for no reset, infer that none is needed.
static void infer_reset_required(struct telemetry *telemetry) {
    struct readings *readings = &telemetry->readings;
    const struct driver_event *asked =
        events_find(telemetry->events, telemetry->event_count, "xid 154");
    if (isnan(readings->reset_required) && !isnan(readings->memory_total_bytes) &&
        !(asked && asked->severity == SEVERITY_FATAL)) {
        readings->reset_required = 0;
        telemetry->reset_is_inferred = !asked;
    }
}

void nvidia_inspect(const struct inspect_request *request, struct platform_inspection *inspection) {
    static struct kernel_log log;
    log.parse = xid_parse;
    struct driver_info *driver = &inspection->driver;
    file_read_line(PATH("%s/module/nvidia/version", request->sysfs), driver->version,
                   sizeof driver->version);
    // Where the module is loaded there will be GPUs, so the journal is read while NVML starts.
    const bool loaded = driver->version[0];
    if (loaded)
        kernel_log_start(&log);

    static struct pci_bus bus;
    pci_list_gpus(request->sysfs, PCI_VENDOR_NVIDIA, &bus);
    struct nvml_problem problem;
    const bool nvml_started = nvml_inspect(request, &bus, inspection, &problem);
    const bool offers_gpus = inspection->gpu_count > 0;
    add_unlisted_gpus(request->sysfs, &bus, nvml_started, &problem, &log, inspection);
    if (offers_gpus)
        driver->status = DRIVER_READY;
    else
        driver_set_status_without_gpus(inspection, problem.message);
    if (loaded && driver->status == DRIVER_ABSENT && !nvml_started)
        TEXT_SET(driver->message, problem.message);

    kernel_log_finish(&log, request->sysfs, inspection);
    for (int i = 0; i < inspection->gpu_count; i++)
        infer_reset_required(&inspection->gpus[i].telemetry);
}
