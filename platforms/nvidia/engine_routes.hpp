// NVIDIA's routes by a unit's copy engines: asynchronous, bulk and tensor copies.
#pragma once

enum : uint32_t { TILE_BYTES = TILE_WORDS * sizeof(uint32_t) };

template <typename T>
__device__ inline uint32_t *copy_asynchronously(const Stage &stage) {
    for_each_in_tile<T>(stage, [&](uint32_t i) {
        const uint32_t to = shared_address(reinterpret_cast<T *>(stage.shared_to) + i);
        const T *from = reinterpret_cast<const T *>(stage.global_from) + i;
        if constexpr (sizeof(T) == 16)
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
        else
            asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from));
    });
    asm volatile("cp.async.commit_group; cp.async.wait_group 0;" ::: "memory");
    return stage.shared_to;
}

#if __CUDA_ARCH__ >= 900

// Elects one thread of the first warp to issue the copy. Returns whether it is this thread.
__device__ inline bool is_elected(const Stage &stage) {
    uint32_t elected = 0;
    if (stage.rank < 32)
        asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}"
                     : "=r"(elected));
    return elected;
}

// Each route has a barrier of its own, among the spare bytes.
enum EngineLoad { LOAD_IN_BULK, LOAD_TENSOR };

template <typename Start>
__device__ __forceinline__ uint32_t *load_by_engine(const Stage &stage, EngineLoad load,
                                                    Start start) {
    const CopyBarrier barrier(static_cast<uint64_t *>(stage.shared_spare) + load, stage.pass);
    if (is_elected(stage)) {
        barrier.expect(TILE_BYTES);
        start(shared_address(stage.shared_to), barrier.address);
    }
    __syncthreads();
    barrier.wait();
    return stage.shared_to;
}

template <typename Start>
__device__ __forceinline__ uint32_t *store_by_engine(const Stage &stage, Start start) {
    if (is_elected(stage)) {
        start(shared_address(stage.shared_from));
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;" ::
                         : "memory");
    }
    return stage.global_to;
}

// Older toolkits accept only shared::cluster. On sm_120 that compiles to a driver call with a large
// stack.
#if __CUDA_ARCH__ >= 1000
#define OWN_SHARED "shared::cta"
#else
#define OWN_SHARED "shared::cluster"
#endif

__device__ inline uint32_t *load_in_bulk(const Stage &stage) {
    return load_by_engine(stage, LOAD_IN_BULK, [&](uint32_t to, uint32_t barrier) {
        asm volatile("cp.async.bulk." OWN_SHARED ".global.mbarrier::complete_tx::bytes "
                     "[%0], [%1], %2, [%3];" ::"r"(to),
                     "l"(stage.global_from), "n"(+TILE_BYTES), "r"(barrier)
                     : "memory");
    });
}

// With `Sum`, a reduction adds the tile to the zeroed destination, which also copies it.
template <bool Sum>
__device__ inline uint32_t *store_in_bulk(const Stage &stage) {
    return store_by_engine(stage, [&](uint32_t from) {
        if constexpr (Sum)
            asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 "
                         "[%0], [%1], %2;" ::"l"(stage.global_to),
                         "r"(from), "n"(+TILE_BYTES)
                         : "memory");
        else
            asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(
                             stage.global_to),
                         "r"(from), "n"(+TILE_BYTES)
                         : "memory");
    });
}

#endif

#if __CUDA_ARCH__ == 900

#define SET_IN_MAP(field, ...)                                                                     \
    "tensormap.replace.tile." field ".shared::cta.b1024.b32 [%0], " #__VA_ARGS__ ";"

// Describes a tile as a tensor of 32 x 32 words, in the spare global bytes. Each block has its own,
// which is why the kernel writes it and not the host.
__device__ inline const void *map_tensor(const Stage &stage, const uint32_t *tile) {
    static_assert(TILE_WORDS == 32 * 32 && ROUTE_SPARE_BYTES >= 256, "a map has 128 bytes");
    uint32_t *draft = static_cast<uint32_t *>(stage.shared_spare) + 32;
    if (stage.rank >= 32)
        return stage.global_spare;
    draft[stage.rank] = 0;
    __syncwarp();
    // clang-format off
    if (stage.rank == 0)
        asm volatile("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;"
                     "tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, 128;"
                     SET_IN_MAP("rank", 1) SET_IN_MAP("elemtype", 2)
                     SET_IN_MAP("global_dim", 0, 32) SET_IN_MAP("global_dim", 1, 32)
                     SET_IN_MAP("box_dim", 0, 32) SET_IN_MAP("box_dim", 1, 32)
                     SET_IN_MAP("element_stride", 0, 1) SET_IN_MAP("element_stride", 1, 1)
                     SET_IN_MAP("interleave_layout", 0) SET_IN_MAP("swizzle_mode", 0)
                     SET_IN_MAP("fill_mode", 0)
                     :: "r"(shared_address(draft)), "l"(tile) : "memory");
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync"
                 ".aligned [%0], [%1], 128;"
                 "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
                 :: "l"(stage.global_spare), "r"(shared_address(draft)) : "memory");
    // clang-format on
    __syncwarp();
    return stage.global_spare;
}

__device__ inline uint32_t *load_tensor(const Stage &stage) {
    const void *map = map_tensor(stage, stage.global_from);
    return load_by_engine(stage, LOAD_TENSOR, [&](uint32_t to, uint32_t barrier) {
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%3, %3}], [%2];" ::"r"(to),
                     "l"(map), "r"(barrier), "r"(0)
                     : "memory");
    });
}

template <bool Sum>
__device__ inline uint32_t *store_tensor(const Stage &stage) {
    const void *map = map_tensor(stage, stage.global_to);
    return store_by_engine(stage, [&](uint32_t from) {
        if constexpr (Sum)
            asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group "
                         "[%0, {%2, %2}], [%1];" ::"l"(map),
                         "r"(from), "r"(0)
                         : "memory");
        else
            asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group "
                         "[%0, {%2, %2}], [%1];" ::"l"(map),
                         "r"(from), "r"(0)
                         : "memory");
    });
}

#endif
