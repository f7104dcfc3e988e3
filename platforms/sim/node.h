// The simulated node's description: which GPUs it has, and what is wrong with them.
#pragma once

#include "common/gpu.h"

enum { SIM_MAX_UNITS = 256, SIM_MEMORY_BYTES = 16 << 20, SIM_SHARED_BYTES = 16 << 10 };

enum fault_kind {
    FAULT_NONE,
    FAULT_SHUFFLE_BIT,
    FAULT_SHUFFLE_LANE,
    FAULT_TILE_BARRIER,
    FAULT_BLOCK_BARRIER,
    FAULT_GRID_BARRIER,
    FAULT_DROP_LAUNCH,
    FAULT_IDLE_UNIT,
    FAULT_HANG,
    FAULT_CRASH,
    FAULT_FMA_BIT,
    FAULT_MATRIX_BIT,
    FAULT_ATOMIC_LOST,
    FAULT_SHARED_BIT,
    FAULT_MEMORY_BIT,
    FAULT_COPY_BIT,
    FAULT_SLOW_UNIT,
    FAULT_INTEGER_BIT,
    FAULT_SPECIAL_BIT,
    FAULT_CONVERT_BIT,
    FAULT_REGISTER_BIT,
    FAULT_PAIR_BIT,
    FAULT_UNIT_IDS,
    FAULT_REFUSE_COOPERATIVE,
    FAULT_SLOW_GPU,
    FAULT_KERNEL_ERROR,
    FAULT_LINK_BIT,
    FAULT_LINK_SLOW,
    FAULT_LINK_HANG,
};

struct sim_fault {
    enum fault_kind kind;
    int32_t unit;
    int32_t lane;
    int32_t bit;
    int32_t offset;
    bool has_exponent; // it affects only results with this unbiased exponent
    int32_t exponent;
    int32_t peer; // the position of the GPU at the link's far end; UNKNOWN for every link
    bool hot;     // it fires only under a burn's sustained load
    double factor;
    double rate;     // the chance that it fires at each opportunity
    bool repeatable; // the round's seed decides when
};

struct sim_gpu {
    char id[GPU_ID_SIZE];
    char uuid[GPU_NAME_SIZE];
    char device[GPU_NAME_SIZE];
    char model[2 * GPU_NAME_SIZE];
    int32_t position; // in the node's file
    int32_t card;     // the position of its card's first partition
    int32_t warp_size;
    int32_t units;
    bool absent;
    bool busy;
    int32_t user; // of the job that makes it busy, or UNKNOWN
    bool peer_access;
    bool integrated; // its memory is the host's
    bool cooperative;
    bool validated; // the new probes have run on real GPUs like it
    bool old_hip;   // cooperative groups behave as they did before HIP 5.7
    struct readings readings;
    int32_t xid; // 0 for none
    struct sim_fault fault;
};

struct sim_node {
    char driver[GPU_NAME_SIZE];
    char driver_error[MESSAGE_SIZE]; // empty if the driver starts
    int32_t sxid;                    // an NVSwitch's fatal error; 0 for none
    struct sim_gpu gpus[MAX_GPUS];
    int32_t gpu_count;
};

// An empty `path` gives the default node. On failure `error` names the file and the cause.
int sim_node_load(const char *path, struct sim_node *node, char error[MESSAGE_SIZE]);
int sim_node_parse(const char *text, size_t length, struct sim_node *node,
                   char error[MESSAGE_SIZE]);
