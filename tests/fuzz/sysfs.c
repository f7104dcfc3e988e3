// A whole inspection of an AMD node, whose files hold the input's parts between '@' signs.
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "platforms/host/files.h"
#include "platforms/inspect.h"
#include "tests/fuzz/fuzz.h"

#define NODES "class/kfd/kfd/topology/nodes/"
#define CARD "bus/pci/devices/0000:c1:00.0/"

static const char *const files[] = {
    NODES "1/properties",
    NODES "2/properties",
    NODES "1/gpu_id",
    CARD "vendor",
    CARD "class",
    CARD "device",
    CARD "product_name",
    CARD "serial_number",
    CARD "unique_id",
    CARD "current_compute_partition",
    CARD "ras/umc_err_count",
    CARD "ras/gpu_vram_bad_pages",
    CARD "current_link_width",
    CARD "aer_dev_correctable",
    CARD "mem_info_vram_used",
    CARD "hwmon/hwmon0/temp2_input",
    CARD "gpu_metrics",
};

static struct inspect_request request = {.platform = PLATFORM_AMD};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return remove(path);
}

static void remove_tree(void) {
    nftw(request.sysfs, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void make_tree(void) {
    TEXT_FORMAT(request.sysfs, "%s/gpuvet-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    const char *root = mkdtemp(request.sysfs);
    assert(root);
    atexit(remove_tree);
    setenv("GPUVET_TEST_ROOT", root, true);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        for (const char *slash = files[i]; (slash = strchr(slash + 1, '/'));)
            mkdir(PATH("%s/%.*s", root, (int)(slash - files[i]), files[i]), 0700);
}

static void fill_tree(const uint8_t *data, size_t size) {
    const uint8_t *const end = data + size;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        const uint8_t *part_end = memchr(data, '@', (size_t)(end - data)) ?: end;
        FILE *file = fopen(PATH("%s/%s", request.sysfs, files[i]), "we");
        assert(file);
        fwrite(data, 1, (size_t)(part_end - data), file);
        fclose(file);
        data = part_end + (part_end < end);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!*request.sysfs)
        make_tree();
    fill_tree(data, size);

    static struct platform_inspection inspection;
    memset(&inspection, 0, sizeof inspection);
    amd_inspect(&request, &inspection);
    assert_round_trip(&driver_info_record, &inspection.driver);
    for (int i = 0; i < inspection.gpu_count; i++) {
        assert(*inspection.gpus[i].identity.id);
        assert_round_trip(&gpu_inspection_record, &inspection.gpus[i]);
    }
    return 0;
}
