#include "platforms/amd/topology.h"

#include <errno.h>

#include "platforms/host/files.h"

// Not table_number: ids use all 64 bits, which a double cannot hold.
static uint64_t property(const char *properties, const char *key) {
    const char *value = table_find(properties, key);
    return value ? strtoull(value, NULL, 10) : 0;
}

static struct kfd_node parse_node(const char *properties) {
    const uint64_t simds_per_unit = property(properties, "simd_per_cu");
    return (struct kfd_node){
        .domain = (uint32_t)property(properties, "domain"),
        .location = kfd_location((uint32_t)property(properties, "location_id")),
        .device_id = (uint32_t)property(properties, "device_id"),
        .target = (uint32_t)property(properties, "gfx_target_version"),
        .render_minor = (uint32_t)property(properties, "drm_render_minor"),
        .compute_units =
            (uint16_t)(simds_per_unit ? property(properties, "simd_count") / simds_per_unit : 0),
        .wave_size = (uint8_t)property(properties, "wave_front_size"),
        .unique_id = property(properties, "unique_id"),
        .hive_id = property(properties, "hive_id"),
    };
}

// KFD recommends engines for all of a GPU's XGMI links or for none, so the first one decides. Where
// it recommends none, the mask has every engine, or is absent.
static bool has_engine_per_link(const char *folder) {
    enum { LINK_TYPE_XGMI = 11 };
    CLEANUP(globfree) glob_t links = folder_list(folder, "io_links/*");
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char text[FILE_TEXT_SIZE];
        file_read(PATH("%s/properties", links.gl_pathv[i]), text, sizeof text);
        if (property(text, "type") == LINK_TYPE_XGMI)
            return __builtin_popcountll(property(text, "recommended_sdma_engine_id_mask")) == 1;
    }
    return false;
}

void kfd_read_topology(const char *sysfs, struct kfd_topology *topology) {
    CLEANUP(globfree) glob_t nodes = folder_list(sysfs, "class/kfd/kfd/topology/nodes/*");
    topology->count = topology->unreadable = 0;
    for (size_t i = 0; i < nodes.gl_pathc && topology->count < MAX_GPUS; i++) {
        const char *folder = nodes.gl_pathv[i];
        char text[FILE_TEXT_SIZE];
        const int length = file_read(PATH("%s/properties", folder), text, sizeof text);
        topology->unreadable += length == -EPERM || length == -EACCES;
        // A node is a GPU if it has SIMDs. An APU's node has CPU cores as well.
        if (property(text, "simd_count") == 0)
            continue;
        struct kfd_node *node = &topology->nodes[topology->count++];
        *node = parse_node(text);
        node->has_engine_per_link = node->hive_id && has_engine_per_link(folder);
        file_read(PATH("%s/gpu_id", folder), text, sizeof text);
        node->gpu_id = (uint32_t)strtoul(text, NULL, 10);
    }
}
