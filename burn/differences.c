#include "burn/differences.h"

#include <math.h>
#include <string.h>

#include "common/json.h"

struct comparison {
    json_t *remarks;
    const char *id; // of the GPU, or NULL for the node
};

void remark_add(json_t *remarks, const char *id, const char *what, const char *format, ...) {
    char message[MESSAGE_SIZE];
    TEXT_FORMAT_VARARGS(message, sizeof message, format);
    size_t at = 0;
    while (at < json_array_size(remarks) &&
           !text_is(json_array_get(remarks, at), "message", message))
        at++;
    if (at == json_array_size(remarks))
        json_array_append_new(remarks,
                              json_pack("{ss ss s[]}", "what", what, "message", message, "gpus"));
    if (id)
        json_array_append_new(json_object_get(json_array_get(remarks, at), "gpus"),
                              json_string(id));
}

// `what` is the key that the status document has for it. An empty text could not be read.
static void compare_text(struct comparison comparison, const char *what, const char *name,
                         const char *ours, const char *theirs) {
    if (strcmp(ours, theirs) != 0)
        remark_add(comparison.remarks, comparison.id, what, "%s is %s here, and %s in the record",
                   name, *ours ? ours : "unknown", *theirs ? theirs : "unknown");
}

static void compare_number(struct comparison comparison, const char *what, const char *name,
                           double ours, double theirs, const char *unit) {
    char texts[2][48] = {"", ""};
    if (!isnan(ours))
        TEXT_FORMAT(texts[0], "%.0f%s", ours, unit);
    if (!isnan(theirs))
        TEXT_FORMAT(texts[1], "%.0f%s", theirs, unit);
    compare_text(comparison, what, name, texts[0], texts[1]);
}

static void compare_gpu(json_t *remarks, const struct gpu *gpu, const struct throughput *theirs) {
    const struct comparison comparison = {remarks, gpu->identity.id};
#define TEXT(key, name)                                                                            \
    compare_text(comparison, #key, name, gpu->identity.key, theirs->identity.key)
#define READING(key, name, scale, unit)                                                            \
    compare_number(comparison, #key, name, gpu->presence.telemetry.readings.key / (scale),         \
                   theirs->readings.key / (scale), unit)
    READING(power_limit_watts, "the power limit", 1, " W");
    READING(pcie_max_width, "the slot's PCIe width", 1, " lanes");
    if (gpu->presence.telemetry.readings.pcie_width !=
            gpu->presence.telemetry.readings.pcie_max_width ||
        theirs->readings.pcie_width != theirs->readings.pcie_max_width)
        READING(pcie_width, "the PCIe width in use", 1, " lanes");
    READING(links_up, "the number of links that are up", 1, "");
    READING(memory_total_bytes, "the memory", 1 << 20, " MiB");
    READING(temperature_limit_celsius, "the temperature limit", 1, " °C");
    TEXT(driver, "the driver");
    TEXT(firmware, "the firmware");
    TEXT(model, "the model");
    TEXT(part_number, "the part number");
    compare_text(comparison, "runtime", "the runtime", gpu->presence.runtime, theirs->runtime);
    if (strcmp(gpu->identity.id, theirs->identity.id) != 0)
        remark_add(remarks, gpu->identity.id, "id",
                   "the slots have other PCI addresses than in the record");
}

json_t *differences_find(const struct baseline *baseline, const struct node *node) {
    json_t *remarks = json_array();
    int32_t count = 0;
    FOR_EACH_GPU (gpu, node) {
        if (!gpu_is_watched(node, gpu))
            continue;
        count++;
        // A GPU at an address that the record lacks is held to the record's first.
        compare_gpu(remarks, gpu,
                    baseline_find_counterpart(baseline, node, gpu->identity.id) ?: baseline->gpus);
    }
    const struct comparison whole = {remarks, NULL};
    if (node->policy.gpus.count == 0)
        compare_number(whole, "gpus", "the number of GPUs", count, baseline->gpu_count, "");
    compare_text(whole, "version", "gpuvet's version", GPUVET_VERSION, baseline->version);
    return remarks;
}
