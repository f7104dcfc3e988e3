// The cooperative groups that kernels use, on simulated threads.
#pragma once

#include <algorithm>
#include <cstring>

#include "platforms/sim/collectives.hpp"

namespace sim {

inline uint32_t volume(dim3 shape) {
    return shape.x * shape.y * shape.z;
}

inline uint32_t flatten(dim3 index, dim3 shape) {
    return (index.z * shape.y + index.y) * shape.x + index.x;
}

inline uint32_t rank_in_block() {
    return flatten(current->index, launch.block);
}

template <typename T>
T move(uint32_t size, T value, uint32_t source) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    bits = exchange(size, bits, source, (sizeof value + 3) / 4);
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename T>
T shfl(uint32_t size, T value, int source) {
    const auto offset = static_cast<uint32_t>(source);
    const uint32_t first = current->lane & ~(size - 1);
    return move(size, value, first + (hardware.gpu.old_hip ? offset : offset & (size - 1)));
}

template <typename T>
T shfl_up(uint32_t size, T value, unsigned delta) {
    const uint32_t lane = current->lane;
    return move(size, value, (lane & (size - 1)) >= delta ? lane - delta : lane);
}

template <typename T>
T shfl_down(uint32_t size, T value, unsigned delta) {
    const uint32_t lane = current->lane;
    return move(size, value, (lane & (size - 1)) + delta < size ? lane + delta : lane);
}

template <typename T>
T shfl_xor(uint32_t size, T value, unsigned mask) {
    return move(size, value, current->lane ^ mask);
}

} // namespace sim

namespace cooperative_groups {

struct thread_block {
    uint32_t size() const {
        return sim::volume(sim::launch.block);
    }
    uint32_t thread_rank() const {
        return sim::rank_in_block();
    }
    void sync() const {
        sim::block_barrier();
    }
};

struct grid_group {
    uint32_t size() const {
        return sim::volume(sim::launch.grid) * sim::volume(sim::launch.block);
    }
    uint32_t thread_rank() const {
        const uint32_t block = sim::flatten(sim::current->block->index, sim::launch.grid);
        return block * sim::volume(sim::launch.block) + sim::rank_in_block();
    }
    bool is_valid() const {
        return sim::launch.cooperative;
    }
    void sync() const {
        sim::grid_barrier();
    }
};

// A dynamic tile.
struct thread_group {
    uint32_t full_size;

    uint32_t size() const {
        const uint32_t first = sim::rank_in_block() - thread_rank();
        const uint32_t there = std::min(full_size, sim::volume(sim::launch.block) - first);
        return hardware.gpu.old_hip ? full_size : there;
    }
    uint32_t thread_rank() const {
        return sim::rank_in_block() % full_size;
    }
};

template <unsigned Size>
struct thread_block_tile {
    uint32_t size() const {
        return Size;
    }
    uint32_t thread_rank() const {
        return sim::rank_in_block() % Size;
    }
    void sync() const {
        sim::tile_barrier(Size);
    }
    template <typename T>
    T shfl(T value, int source) const {
        return sim::shfl(Size, value, source);
    }
    template <typename T>
    T shfl_up(T value, unsigned delta) const {
        return sim::shfl_up(Size, value, delta);
    }
    template <typename T>
    T shfl_down(T value, unsigned delta) const {
        return sim::shfl_down(Size, value, delta);
    }
    template <typename T>
    T shfl_xor(T value, unsigned mask) const {
        return sim::shfl_xor(Size, value, mask);
    }
};

inline thread_block this_thread_block() {
    return {};
}

inline grid_group this_grid() {
    return {};
}

inline thread_group tiled_partition(const thread_block & /*block*/, unsigned size) {
    return {size};
}

template <unsigned Size>
thread_block_tile<Size> tiled_partition(const thread_block & /*block*/) {
    return {};
}

} // namespace cooperative_groups
