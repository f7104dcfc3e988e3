// Describes the link between two AMD GPUs. HIP gives its type and hops but not its width, which
// differs between the pairs of an MI250 node, so this asks HSA.

#include <hsa/hsa_ext_amd.h>

#include "platforms/runtime.h"

enum { MAX_HOPS = 8 };

struct agents {
    hsa_agent_t list[MAX_GPUS];
    int count;
};

static hsa_status_t add_gpu(hsa_agent_t agent, void *context) {
    struct agents *agents = context;
    hsa_device_type_t type = HSA_DEVICE_TYPE_CPU;
    const hsa_status_t status = hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type == HSA_DEVICE_TYPE_GPU && agents->count < MAX_GPUS)
        agents->list[agents->count++] = agent;
    return status;
}

static hsa_status_t find_global_pool(hsa_amd_memory_pool_t pool, void *found) {
    hsa_amd_segment_t segment = HSA_AMD_SEGMENT_GROUP;
    hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment);
    *(hsa_amd_memory_pool_t *)found = pool;
    return segment == HSA_AMD_SEGMENT_GLOBAL ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

void platform_link_kind(int from, int to, char kind[GPU_NAME_SIZE]) {
    struct agents agents = {.count = 0};
    hsa_amd_memory_pool_t pool;
    hsa_amd_memory_pool_link_info_t first_hop[MAX_HOPS] = {{0}};
    uint32_t hops = 0;
    *kind = '\0';
    if (hsa_iterate_agents(add_gpu, &agents) != HSA_STATUS_SUCCESS || from >= agents.count ||
        to >= agents.count ||
        hsa_amd_agent_iterate_memory_pools(agents.list[to], find_global_pool, &pool) !=
            HSA_STATUS_INFO_BREAK ||
        hsa_amd_agent_memory_pool_get_info(agents.list[from], pool,
                                           HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS,
                                           &hops) != HSA_STATUS_SUCCESS ||
        hops == 0 || hops > MAX_HOPS ||
        hsa_amd_agent_memory_pool_get_info(agents.list[from], pool,
                                           HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO,
                                           first_hop) != HSA_STATUS_SUCCESS)
        return;
    // Only XGMI links are described: for PCIe, the switches on the path are unknown.
    if (first_hop->link_type == HSA_AMD_LINK_INFO_TYPE_XGMI && first_hop->max_bandwidth > 0)
        text_format(kind, GPU_NAME_SIZE, "XGMI, %u MB/s, distance %u", first_hop->max_bandwidth,
                    first_hop->numa_distance);
}
