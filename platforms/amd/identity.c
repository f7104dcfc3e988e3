#include "platforms/amd/identity.h"

#include <inttypes.h>
#include <string.h>

#include "platforms/host/device_file.h"

enum { FIRST_RDNA_TARGET = 100000 };

// For cards and kernels that have no product_name.
static const struct {
    unsigned device_id;
    const char *name;
} instinct_models[] = {
    {0x738c, "MI100"},  {0x7408, "MI250X"}, {0x740c, "MI250X/MI250"}, {0x740f, "MI210"},
    {0x74a0, "MI300A"}, {0x74a1, "MI300X"}, {0x74a2, "MI308X"},       {0x74a5, "MI325X"},
    {0x75a0, "MI350X"}, {0x75a3, "MI355X"},
};

void amd_name_model(unsigned device_id, struct gpu_identity *identity) {
    TEXT_FORMAT(identity->model, "AMD GPU 1002:%04x", device_id);
    for (size_t i = 0; i < ARRAY_SIZE(instinct_models); i++)
        if (instinct_models[i].device_id == device_id)
            TEXT_FORMAT(identity->model, "AMD Instinct %s", instinct_models[i].name);
}

static void format_address(uint32_t domain, uint32_t location, char address[GPU_ID_SIZE]) {
    text_format(address, GPU_ID_SIZE, "%04x:%02x:%02x.%x", domain, location >> 8,
                location >> 3 & 0x1f, location & KFD_FUNCTION_BITS);
}

static void format_uuid(uint64_t unique_id, char uuid[GPU_NAME_SIZE]) {
    if (unique_id)
        text_format(uuid, GPU_NAME_SIZE, "GPU-%016" PRIx64, unique_id);
}

static void describe(const struct kfd_node *node, const struct pci_bus *bus,
                     struct gpu_identity *identity) {
    // A function other than 0 is a partition, unless the bus has a GPU there, as under SR-IOV.
    if (!pci_has_gpu(bus, identity->id))
        format_address(node->domain, node->location & ~(uint32_t)KFD_FUNCTION_BITS, identity->card);
    format_uuid(node->unique_id, identity->uuid);
    amd_name_model(node->device_id, identity);
    TEXT_FORMAT(identity->device, "/dev/dri/renderD%u", node->render_minor);
    if (node->hive_id)
        TEXT_FORMAT(identity->hive, "%016" PRIx64, node->hive_id);
    if (node->target)
        TEXT_FORMAT(identity->arch, "gfx%u%x%x", node->target / 10000, node->target / 100 % 100,
                    node->target % 100);
    identity->cycles_are_time = node->target / 10000 == 11; // its cycle counter wraps in a kernel
    identity->link_engines_vary = !node->has_engine_per_link;
    if (node->wave_size)
        identity->warp_size = (int32_t)node->wave_size;
    // On RDNA a block runs on a pair of compute units, and HIP counts the pairs.
    if (node->compute_units)
        identity->units =
            (int32_t)node->compute_units / (node->target >= FIRST_RDNA_TARGET ? 2 : 1);
}

static void mark_partition(struct gpu_identity *identity) {
    TEXT_SET(identity->partition, strrchr(identity->id, '.') + 1);
    if (!identity->hive[0])
        TEXT_SET(identity->hive, identity->card); // a reset affects all its partitions
}

// Sets the GPU's index, by PCI address as rocm-smi and amd-smi do, and its selector for the
// runtime. That is the UUID if it is unique, since the runtime ignores a shared one. Otherwise it
// is the runtime's own number, which counts the GPUs with a usable render node in KFD's order.
static void set_index_and_selector(const struct kfd_topology *topology, int position,
                                   const bool *usable, struct platform_inspection *inspection) {
    const struct kfd_node *node = &topology->nodes[position];
    struct gpu_identity *identity = &inspection->gpus[position].identity;
    int runtime_index = 0, same_uuid = 0, on_card = 0;
    identity->index = 0;
    for (int i = 0; i < topology->count; i++) {
        const struct gpu_identity *other = &inspection->gpus[i].identity;
        runtime_index += i < position && usable[i];
        same_uuid += topology->nodes[i].unique_id == node->unique_id;
        on_card += strcmp(other->card, identity->card) == 0;
        identity->index += strcmp(other->id, identity->id) < 0;
    }
    if (node->unique_id && same_uuid == 1)
        format_uuid(node->unique_id, identity->selector);
    else if (usable[position])
        TEXT_FORMAT(identity->selector, "%d", runtime_index);
    if (on_card > 1 || strcmp(identity->id, identity->card) != 0)
        mark_partition(identity);
}

void amd_identify_nodes(const struct kfd_topology *topology, const struct pci_bus *bus,
                        struct platform_inspection *inspection) {
    bool usable[MAX_GPUS] = {false};
    for (int i = 0; i < topology->count; i++) {
        const struct kfd_node *node = &topology->nodes[i];
        char id[GPU_ID_SIZE];
        format_address(node->domain, node->location, id);
        struct gpu_identity *identity = &inspection_add(inspection, PLATFORM_AMD, id)->identity;
        describe(node, bus, identity);
        usable[i] = device_file_error(identity->device) == 0;
    }
    for (int i = 0; i < topology->count; i++)
        set_index_and_selector(topology, i, usable, inspection);
}

void amd_identify_card(const char *folder, struct gpu_identity *identity) {
    file_read_line(PATH("%s/serial_number", folder), identity->serial, sizeof identity->serial);
    file_read_line(PATH("%s/product_number", folder), identity->part_number,
                   sizeof identity->part_number);
    file_read_line(PATH("%s/vbios_version", folder), identity->firmware, sizeof identity->firmware);

    char text[sizeof identity->model];
    file_read_line(PATH("%s/product_name", folder), text, sizeof text);
    if (text[0])
        TEXT_SET(identity->model, text);

    // Strikes are recorded per card, so prefer the card's unique id to one that KFD gives a
    // partition.
    file_read_line(PATH("%s/unique_id", folder), text, sizeof text);
    format_uuid(strtoull(text, NULL, 16), identity->uuid);

    file_read_line(PATH("%s/current_compute_partition", folder), text, sizeof text);
    if (strlen(text) == strlen("SPX") && strcmp(text, "SPX") != 0) {
        mark_partition(identity);
        TEXT_FORMAT(identity->partition, "%s %s", text, strrchr(identity->id, '.') + 1);
    }
}
