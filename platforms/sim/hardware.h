// The simulated GPUs that this process has open: their make, their faults, the dice and the clock.
#pragma once

#include "platforms/sim/node.h"

enum { SIM_MAX_THREADS = 1024, SIM_MAX_BLOCK_Z = 64, SIM_PAGE_BYTES = 4096 };

struct sim_hardware {
    struct sim_gpu gpus[MAX_GPUS];
    int gpu_count, current;
    bool hot;
    bool used_link;      // the running kernel has used a link, which then sets its time
    bool illegal_access; // into the memory of a GPU that it may not reach
    bool hung;           // a kernel is running, and always will be
    struct sim_gpu gpu;  // the current one, without a fault that waits for heat
    uint64_t rng;        // for the order of threads and for junk, from the round's seed
    uint64_t fault_rng;  // apart from those, so that a rare fault need not come back in a retry
    double seconds;
};

extern struct sim_hardware hardware;

void hardware_open(const struct sim_gpu *gpu, uint64_t seed);
void hardware_select_gpu(int gpu);

static inline uint64_t hardware_scramble(uint64_t value) {
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93U;
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93U;
    return value ^ (value >> 32);
}

static inline uint64_t rng_next(uint64_t *rng) {
    return hardware_scramble(*rng += 0xa0761d6478bd642fU);
}

static inline uint64_t hardware_random(void) {
    return rng_next(&hardware.rng);
}

static inline uint32_t hardware_random_below(uint32_t limit) {
    return (uint32_t)(((hardware_random() >> 32) * limit) >> 32);
}

static inline bool is_below_rate(uint64_t roll, double rate) {
    return (double)(roll >> 11) * 0x1p-53 < rate;
}

static inline bool fault_fires_at(uint64_t roll) {
    return is_below_rate(roll, hardware.gpu.fault.rate);
}

// Whether the GPU has this fault, and it strikes at this opportunity.
static inline bool fault_fires(enum fault_kind kind) {
    return hardware.gpu.fault.kind == kind && fault_fires_at(rng_next(&hardware.fault_rng));
}

static inline bool fault_fires_on_unit(enum fault_kind kind, uint32_t unit) {
    return (uint32_t)hardware.gpu.fault.unit == unit && fault_fires(kind);
}

void hardware_fill_with_junk(void *memory, size_t bytes);

// Gives the stuck bit of device memory, if there is one, its chance.
void memory_apply_stuck_bit(void);

// The GPU whose memory this is.
int memory_owner(const void *place);

// For a kernel's access, which crosses a link if `place` is another GPU's.
uint64_t link_transfer_word(const void *place, uint64_t word);
