// The GPUs in KFD's topology, which is also where the ROCm runtime finds them.
#pragma once

#include "common/gpu.h"

enum { KFD_FUNCTION_BITS = 0x7 };

// Drivers put a partition's number in the function's bits of `location_id`, or in its top four.
static inline uint32_t kfd_location(uint32_t location_id) {
    return (location_id & 0xffff) | location_id >> 28;
}

// A whole GPU, or one partition of it.
struct kfd_node {
    uint32_t gpu_id; // names it in KFD's list of processes; 0 if unknown
    uint32_t domain;
    uint32_t location; // bus << 8 | device << 3 | function, or the partition for the function
    uint32_t device_id;
    uint32_t target; // 90010 is gfx90a
    uint32_t render_minor;
    uint32_t compute_units;
    uint32_t wave_size;
    uint64_t unique_id;       // 0 if the card has none
    uint64_t hive_id;         // 0 outside a hive
    bool has_engine_per_link; // KFD recommends one copy engine for each XGMI link
};

struct kfd_topology {
    struct kfd_node nodes[MAX_GPUS]; // in KFD's order
    int count;
    int unreadable; // nodes that a cgroup hides; even their addresses are unknown
};

void kfd_read_topology(const char *sysfs, struct kfd_topology *topology);
