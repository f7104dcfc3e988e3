#include "cluster/slurm/order.h"

#include <string.h>

#include "cluster/slurm/device_name.h"
#include "cluster/slurm/installation.h"

// The GPUs in one possible order. An entry is NULL for a file that is none of the daemon's GPUs.
struct sequence {
    const struct gpu_identity *gpus[MAX_GPUS];
    int32_t count;
};

// NULL if the name fits no GPU, or several.
static const struct gpu_identity *find_gpu(const struct known_gpus *known, const char *name) {
    const struct gpu_identity *found = NULL;
    int32_t matches = 0;
    for (const struct gpu_identity *gpu = known->gpus; gpu < known->gpus + known->count; gpu++) {
        if (strcmp(name, gpu->device) == 0)
            return gpu;
        if (device_name_matches(known->sysfs, name, gpu)) {
            found = gpu;
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

static bool sequence_has(const struct sequence *sequence, const struct gpu_identity *gpu) {
    for (int32_t i = 0; i < sequence->count; i++)
        if (sequence->gpus[i] == gpu)
            return true;
    return false;
}

static bool sequences_are_equal(const struct sequence *one, const struct sequence *other) {
    for (int32_t i = 0; i < one->count && i < other->count; i++)
        if (one->gpus[i] != other->gpus[i])
            return false;
    return one->count == other->count;
}

static int compare_addresses(const void *one, const void *other) {
    return strcmp((*(const struct gpu_identity *const *)one)->id,
                  (*(const struct gpu_identity *const *)other)->id);
}

static int compare_files(const void *one, const void *other) {
    return strverscmp((*(const struct gpu_identity *const *)one)->device,
                      (*(const struct gpu_identity *const *)other)->device);
}

// What a vendor's library finds: no GPU of the `other` vendor, and only those `named`, if any are.
static struct sequence detect(const struct known_gpus *known, const struct sequence *named,
                              enum platform other, int (*compare)(const void *, const void *)) {
    struct sequence found = {0};
    for (const struct gpu_identity *gpu = known->gpus; gpu < known->gpus + known->count; gpu++)
        if (gpu->platform != other && (named->count == 0 || sequence_has(named, gpu)))
            found.gpus[found.count++] = gpu;
    qsort(found.gpus, (size_t)found.count, sizeof(void *), compare);
    return found;
}

// slurmd uses `detected` if it can load the library, and otherwise `fallback`. If that is empty,
// it must have loaded it, or it would run no job with a GPU.
static int choose(enum detection detection, const char *library, const struct sequence *detected,
                  const struct sequence *fallback, struct sequence *chosen, char *error) {
    if (detection == DETECTION_UNCERTAIN && fallback->count > 0 &&
        !sequences_are_equal(detected, fallback))
        return REFUSE(error,
                      "the order depends on whether slurmd can use %s; set PluginDir in "
                      "slurm.conf, or write the order in a file",
                      library);
    *chosen = detection == DETECTION_ABSENT && fallback->count > 0 ? *fallback : *detected;
    return 0;
}

static int detect_with_rsmi(const struct gres *gres, const struct known_gpus *known,
                            const struct sequence *named, struct sequence *chosen, char *error) {
    const struct sequence by_address = detect(known, named, PLATFORM_NVIDIA, compare_addresses),
                          by_file = detect(known, named, PLATFORM_NVIDIA, compare_files);
    const enum detection detection = installation_detects_with_rsmi(gres->plugin_dir);
    const bool may_be_used = detection != DETECTION_ABSENT || named->count == 0;
    // Before ROCm 6, AMD's library did not number the GPUs by address.
    if (may_be_used && !sequences_are_equal(&by_address, &by_file) && !installation_has_rocm_6())
        return REFUSE(error, "the order of AutoDetect=rsmi depends on ROCm's version; set "
                             "ROCM_PATH to ROCm 6 or later");
    return choose(detection, "ROCm SMI", &by_address, named, chosen, error);
}

static int detect_as_configured(const struct gres *gres, const struct known_gpus *known,
                                const struct sequence *named, struct sequence *chosen,
                                char *error) {
    const struct sequence by_address = detect(known, named, PLATFORM_AMD, compare_addresses),
                          by_file = detect(known, named, PLATFORM_AMD, compare_files);
    // "full" tries nvml, nvidia and rsmi in turn, until one of them finds a GPU.
    const bool full = strcmp(gres->autodetect, "full") == 0;
    if (strcmp(gres->autodetect, "nvml") == 0 || (full && by_address.count > 0))
        return choose(installation_detects_with_nvml(gres->plugin_dir), "NVML", &by_address,
                      full ? &by_file : named, chosen, error);
    if (strcmp(gres->autodetect, "rsmi") == 0 || full)
        return detect_with_rsmi(gres, known, named, chosen, error);
    if (strcmp(gres->autodetect, "nvidia") != 0)
        return REFUSE(error, "gpuvet does not know the order of AutoDetect=%s", gres->autodetect);
    *chosen = by_file;
    return 0;
}

// A file that is none of the daemon's GPUs may be one that it was told to exclude. But while the
// daemon has a GPU that no file names, it may as well be that one.
static int refuse_unknown_files(const struct gres *gres, const struct known_gpus *known,
                                const struct sequence *named, char *error) {
    bool all_are_named = true;
    for (int32_t i = 0; i < known->count; i++)
        all_are_named &= sequence_has(named, &known->gpus[i]);
    for (int32_t i = 0; i < named->count; i++)
        if (!named->gpus[i] && !all_are_named)
            return REFUSE(error, "gres.conf names %s, which is none of the GPUs in `gpuvet list`",
                          gres->files.names[i]);
    return 0;
}

int order_find(const struct gres *gres, const struct known_gpus *known, struct gpu_order *order,
               char error[SETTINGS_ERROR_SIZE]) {
    struct sequence named = {.count = gres->files.count};
    for (int32_t i = 0; i < named.count; i++)
        named.gpus[i] = find_gpu(known, gres->files.names[i]);
    struct sequence chosen = named;
    const bool detects = strcmp(gres->autodetect, "off") != 0;
    if (refuse_unknown_files(gres, known, &named, error) < 0 ||
        (detects && detect_as_configured(gres, known, &named, &chosen, error) < 0))
        return -EINVAL;

    // Under MIG, Slurm detects the parts of a GPU, and only the count tells us so.
    const int32_t expected = gres->count > 0 || detects ? gres->count : named.count;
    if (expected == 0 || chosen.count != expected)
        return REFUSE(error, "slurm.conf gives this node %d GPUs, and %s %d", expected,
                      detects ? "the daemon knows" : "gres.conf names", chosen.count);

    order->count = chosen.count;
    for (int32_t i = 0; i < chosen.count; i++) {
        const struct gpu_identity *gpu = chosen.gpus[i];
        TEXT_SET(order->names[i], !gpu ? gres->files.names[i] : detects ? gpu->id : gpu->device);
    }
    return 0;
}
