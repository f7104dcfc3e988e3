// The state of the simulated GPUs that this process has open: their models, faults, random
// generators and clock.
#pragma once

#include "platforms/sim/node.h"

enum { SIM_MAX_THREADS = 1024, SIM_MAX_BLOCK_Z = 64, SIM_PAGE_BYTES = 4096 };

struct sim_hardware {
    struct sim_gpu gpus[MAX_GPUS];
    int gpu_count, current;
    bool hot;
    bool used_link;      // the running kernel has used a link, which then sets its time
    bool illegal_access; // a kernel touched a peer without peer access
    bool hung;           // a kernel is running, and always will be
    struct sim_gpu gpu;  // the current GPU; a `hot` fault is off until `hot` is set
    uint64_t rng;        // for thread order and junk; seeded by the round
    uint64_t fault_rng;  // separate, so that a rare fault need not recur in a retry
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

// Advances the generator whose state is `rng`, and returns 64 random bits.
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

// Whether the GPU has this fault, and it fires at this opportunity.
static inline bool fault_fires(enum fault_kind kind) {
    return hardware.gpu.fault.kind == kind && fault_fires_at(rng_next(&hardware.fault_rng));
}

static inline bool fault_fires_on_unit(enum fault_kind kind, uint32_t unit) {
    return (uint32_t)hardware.gpu.fault.unit == unit && fault_fires(kind);
}

void hardware_fill_with_junk(void *memory, size_t bytes);

// Sets the stuck bit in device memory, if the GPU has that fault and it fires now.
void memory_apply_stuck_bit(void);

// The GPU whose memory this is.
int memory_owner(const void *place);

// Returns `word` as a kernel's access to `place` carries it. If `place` is on another GPU, the
// link's faults apply.
uint64_t link_transfer_word(const void *place, uint64_t word);
