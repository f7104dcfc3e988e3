// platforms/device.hpp for the host's compiler.
#pragma once

#include "platforms/sim/alu.hpp"
#include "platforms/sim/entry.hpp"
#include "platforms/sim/groups.hpp"

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __forceinline__ inline

#define threadIdx (sim::current->index)
#define blockIdx (sim::current->block->index)
#define blockDim (sim::launch.block)
#define gridDim (sim::launch.grid)

#define KERNEL_PARAMETER(type) const type &
#define KERNEL_ADDRESS(entry) sim::Entry<decltype(&(entry)), entry>::call
#define STATIC_SHARED(type, name, count) auto *const name = sim::static_shared<type>(count)

constexpr unsigned MAX_WARP_WIDTH = 64;

inline unsigned warp_width() {
    return static_cast<unsigned>(hardware.gpu.warp_size);
}

inline bool shfl_wraps_source() {
    return !hardware.gpu.old_hip;
}

inline uint32_t unit_register() {
    return hardware.gpu.fault.kind == FAULT_UNIT_IDS ? ~0U : sim::current->block->unit;
}

inline uint32_t cycle_counter() {
    return static_cast<uint32_t>(sim::current->cycles);
}

inline uint32_t cycles_since(uint32_t start) {
    const bool slow =
        fault_fires_on_unit(FAULT_SLOW_UNIT, unit_register()) || fault_fires(FAULT_SLOW_GPU);
    return static_cast<uint32_t>((cycle_counter() - start) *
                                 (slow ? hardware.gpu.fault.factor : 1));
}

inline void wait_cycles(uint32_t cycles) {
    sim::current->cycles += cycles;
    if (cycles)
        sim::yield();
}

inline void *dynamic_shared() {
    return sim::current->block->shared.data();
}

namespace sim {
// Static shared memory is at the end of the block's buffer, and dynamic shared memory at its start.
template <typename T>
T *static_shared(size_t count) {
    return reinterpret_cast<T *>(current->block->shared.end()) - count;
}
} // namespace sim

inline void warp_sync() {
    sim::tile_barrier(warp_width());
}

inline void __syncthreads() {
    sim::block_barrier();
}

// The simulator has no caches, so fences do nothing.
inline void __threadfence() {}
inline void publish_to_engines() {}

// A grid barrier does the job, since the simulator runs one pair at a time.
inline void pair_sync() {
    sim::grid_barrier();
}

inline uint32_t *partners_shared(uint32_t *mine) {
    sim::Block *block = sim::current->block;
    const auto offset = reinterpret_cast<unsigned char *>(mine) - block->shared.data();
    return reinterpret_cast<uint32_t *>(block->partner->shared.data() + offset);
}

inline void send_to_partner(uint32_t *place, uint32_t word, void * /*spare*/) {
    const bool faulty = fault_fires_on_unit(FAULT_PAIR_BIT, sim::current->block->unit);
    *partners_shared(place) = word ^ uint32_t { faulty } << hardware.gpu.fault.bit;
}

inline uint64_t over_link(const void *place, uint64_t word) {
    return hardware.gpu_count > 1 ? link_transfer_word(place, word) : word;
}

inline uint32_t same_on_all_lanes(uint32_t value) {
    return value;
}

template <unsigned Count>
void keep_in_registers(uint32_t (&words)[Count]) {
    const sim_fault &fault = hardware.gpu.fault;
    if (sim::fault_fires_on_lane(FAULT_REGISTER_BIT))
        words[static_cast<unsigned>(fault.offset) % Count] |= 1U << fault.bit;
}

template <typename T>
T __shfl(T value, int source) {
    return sim::shfl(warp_width(), value, source);
}

template <typename T>
T __shfl_up(T value, unsigned delta) {
    return sim::shfl_up(warp_width(), value, delta);
}

template <typename T>
T __shfl_down(T value, unsigned delta) {
    return sim::shfl_down(warp_width(), value, delta);
}

template <typename T>
T __shfl_xor(T value, int mask) {
    return sim::shfl_xor(warp_width(), value, static_cast<unsigned>(mask));
}

inline uint64_t __ballot(int vote) {
    return sim::vote(vote != 0);
}

inline int __any(int vote) {
    return sim::vote(vote != 0) != 0;
}

inline int __all(int vote) {
    return sim::vote(vote == 0) == 0;
}

inline int __ffsll(unsigned long long bits) {
    return __builtin_ffsll(static_cast<long long>(bits));
}
