#include "platforms/amd/telemetry.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/file.h"
#include "platforms/amd/gpu_metrics.h"
#include "platforms/host/links.h"
#include "platforms/host/pci.h"

static void add_reading(double *sum, double value) {
    if (!isnan(value))
        *sum = isnan(*sum) ? value : *sum + value;
}

static bool is_mi100_or_mi200(const char *arch) {
    return fnmatch("gfx90[8a]", arch, 0) == 0;
}

bool amd_is_instinct(const char *arch) {
    return fnmatch("gfx9[4-9]?", arch, 0) == 0 || is_mi100_or_mi200(arch);
}

static void add_block(const char *block, const char *counts, const char *arch,
                      struct readings *readings) {
    const double corrected = table_number(counts, "ce"), uncorrected = table_number(counts, "ue");
    if (!strstr(block, "xgmi_wafl")) {
        add_reading(&readings->ecc_corrected, corrected);
        add_reading(&readings->ecc_uncorrected, uncorrected);
        add_reading(&readings->ecc_deferred, table_number(counts, "de"));
        return;
    }
    add_reading(&readings->link_errors, corrected + uncorrected);
    // On MI100 and MI200, amdgpu can count a link's successful retries as uncorrected errors.
    if (!is_mi100_or_mi200(arch))
        add_reading(&readings->link_errors_uncorrected, uncorrected);
}

// Sums the error counters in the files that match `pattern`, one for each block of the chip.
// Returns false if a supported counter cannot be read now.
static bool add_error_counts(const char *folder, const char *pattern, const char *arch,
                             struct readings *readings) {
    CLEANUP(globfree) glob_t blocks = folder_list(folder, pattern);
    for (size_t i = 0; i < blocks.gl_pathc; i++) {
        char counts[FILE_TEXT_SIZE];
        const int length = file_read(blocks.gl_pathv[i], counts, sizeof counts);
        // A block without counters gives EINVAL. So do all as a reset starts, the memory's too.
        const char *block = basename(blocks.gl_pathv[i]);
        if ((length == -EINVAL && !strstr(block, "umc")) || length == -EOPNOTSUPP)
            continue;
        if (!table_find(counts, "ue") && !table_find(counts, "ce") && !table_find(counts, "de"))
            return false;
        add_block(block, counts, arch, readings);
    }
    return true;
}

// Reports totals only if every block could be read: a partial total would look like new errors at
// the next complete reading. xgmi_error is not read, since reading clears it.
static void read_error_counts(const char *folder, const char *arch, struct readings *readings) {
    struct readings counted = *readings;
    if (add_error_counts(folder, "ras/*_err_count", arch, &counted) &&
        add_error_counts(folder, "ras/aca_*", arch, &counted)) // MI300's name for them
        *readings = counted;
}

bool amd_is_resetting(const char *folder) {
    char text[64];
    if (file_read(PATH("%s/ras/umc_err_count", folder), text, sizeof text) < 0)
        file_read(PATH("%s/ras/aca_umc", folder), text, sizeof text);
    return strcmp(text, "Query currently inaccessible") == 0;
}

// The file has lines of "page : size : flag", where the flag is Reserved, Pending or Failed. Failed
// is counted as retired, because drivers until 2024 give that flag to every reserved page by
// mistake.
static void read_bad_pages(const char *folder, struct readings *readings) {
    CLEANUP(fclosep) FILE *pages = fopen(PATH("%s/ras/gpu_vram_bad_pages", folder), "re");
    if (!pages)
        return;
    readings->retired_pages = readings->remap_pending = 0;
    for (char flag = 0; fscanf(pages, "%*s : %*s : %c", &flag) == 1;) {
        if (flag == 'P')
            readings->remap_pending = 1;
        else
            readings->retired_pages++;
    }
}

// The driver's own limit on bad pages is only in debugfs, and in its log once it is reached. One
// that the site has set is a module parameter.
static void check_page_limit(const char *sysfs, struct readings *readings) {
    const double limit =
        file_read_number(PATH("%s/module/amdgpu/parameters/bad_page_threshold", sysfs));
    if (!isnan(readings->retired_pages))
        readings->spare_memory_exhausted = limit > 0 && readings->retired_pages >= limit;
}

// Sensor 1 is the edge, which MI300 lacks, 2 the hottest spot and 3 the memory. The firmware lowers
// clocks at a sensor's critical temperature.
static void read_sensors(const char *folder, struct readings *readings) {
    enum { MEMORY_SENSOR = 3 };
    CLEANUP(globfree) glob_t monitors = folder_list(folder, "hwmon/hwmon*");
    if (monitors.gl_pathc == 0)
        return;
    const char *monitor = monitors.gl_pathv[0];
    for (int sensor = 1; sensor <= MEMORY_SENSOR; sensor++) {
        const double now = file_read_number(PATH("%s/temp%d_input", monitor, sensor)) / 1000;
        const double critical = file_read_number(PATH("%s/temp%d_crit", monitor, sensor)) / 1000;
        const double limit = critical > 0 ? critical : (double)NAN;
        if (isnan(now))
            continue;
        if (sensor == MEMORY_SENSOR) {
            readings->memory_temperature_celsius = now;
            readings->memory_temperature_limit_celsius = limit;
        } else {
            readings->temperature_celsius = now;
            readings->temperature_limit_celsius = limit;
        }
        if (!isnan(limit))
            readings->throttled_by_heat = fmax(readings->throttled_by_heat, now >= limit);
    }
    const double cap = file_read_number(PATH("%s/power1_cap", monitor));
    if (cap > 0)
        readings->power_limit_watts = cap / 1e6;
}

// For a card none of whose sensors gave a value: 1 if it has some that should, 0 if it is asleep or
// being reset, and NAN if it has none, as a virtual function may.
static double explain_silence(const char *folder) {
    char text[FILE_TEXT_SIZE];
    file_read(PATH("%s/power/runtime_status", folder), text, sizeof text);
    if (text_after(text, "suspend") || text_after(text, "resuming"))
        return 0;
    CLEANUP(globfree) glob_t sensors = folder_list(folder, "hwmon/hwmon*/temp*_input");
    if (sensors.gl_pathc == 0)
        return NAN;
    const int length = file_read(sensors.gl_pathv[0], text, sizeof text);
    if (length == -EINVAL || length == -EOPNOTSUPP)
        return NAN;
    return length != -EPERM && length != -EBUSY && !isdigit((unsigned char)*text);
}

// A link that is down or unknown reads as 0 or 255.
static double read_width(const char *device, const char *name) {
    const double width = file_read_number(PATH("%s/%s", device, name));
    return width >= 1 && width <= 32 ? width : NAN;
}

// The GPU sits behind a switch of its own, and the link to the slot is that of the switch's upper
// port. On MI200 and MI300 that port has the vendor id of AMD's processors, as root ports do.
static struct path find_slot_side(const char *folder) {
    enum { PROCESSORS_VENDOR = 0x1022 };
    struct path top = path_format("%s", folder);
    while (file_read_number(PATH("%s/../vendor", top.text)) == PCI_VENDOR_AMD) {
        const double upper = file_read_number(PATH("%s/../../vendor", top.text));
        const bool is_switch = upper == PCI_VENDOR_AMD || upper == PROCESSORS_VENDOR;
        top = path_format("%s/%s", top.text, is_switch ? "../.." : "..");
    }
    return top;
}

static void read_link(const char *folder, const char *arch, struct readings *readings) {
    const struct path top = find_slot_side(folder);
    readings->pcie_width = read_width(top.text, "current_link_width");
    // Radeons narrow their link to save power, so only on Instinct is there a width to expect.
    if (amd_is_instinct(arch))
        readings->pcie_max_width = read_width(top.text, "max_link_width");
    pci_limit_to_slot(top.text, readings);

    char errors[FILE_TEXT_SIZE];
    file_read(PATH("%s/aer_dev_correctable", top.text), errors, sizeof errors);
    readings->pcie_errors = fmax(table_number(errors, "TOTAL_ERR_COR"),
                                 file_read_number(PATH("%s/pcie_replay_count", folder)));
}

// Reading mem_info_vram_used crashes some kernels if the GPU has no memory of its own, as on
// MI300A.
double amd_memory_used(const char *folder) {
    return file_read_number(PATH("%s/mem_info_vram_total", folder)) == 0
               ? (double)NAN
               : file_read_number(PATH("%s/mem_info_vram_used", folder));
}

void amd_read_telemetry(const char *sysfs, const struct gpu_identity *gpu,
                        struct readings *readings) {
    const struct path card = path_format("%s", PCI_FOLDER(sysfs, gpu->card));
    const char *folder = card.text, *arch = gpu->arch;
    read_error_counts(folder, arch, readings);
    read_bad_pages(folder, readings);
    check_page_limit(sysfs, readings);
    read_link(folder, arch, readings);
    read_sensors(folder, readings);
    amd_read_gpu_metrics(folder, amd_is_instinct(arch), readings);
    readings->sensors_failed = readings_have_sensor(readings) ? 0 : explain_silence(folder);
    readings->throttled = fmax(readings->throttled_by_heat, readings->throttled_by_power_fault);
    readings->memory_total_bytes = file_read_number(PATH("%s/mem_info_vram_total", folder));
    readings->memory_used_bytes = amd_memory_used(folder);
}

static bool is_in_hive(const struct gpu_inspection *gpu) {
    return gpu->identity.hive[0];
}

// The firmware also shows a port that leads nowhere as down, so a card is held only to its peers.
void amd_expect_links(struct platform_inspection *inspection) {
    for (int i = 0; i < inspection->gpu_count; i++) {
        struct gpu_inspection *gpu = &inspection->gpus[i];
        links_expect(&gpu->telemetry.readings, links_of_peers(inspection, gpu, is_in_hive));
    }
}
