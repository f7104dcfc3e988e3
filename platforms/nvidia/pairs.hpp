// Clusters of two blocks, in CUDA.
#pragma once

#include "platforms/nvidia/copy_barrier.hpp"

#if __CUDA_ARCH__ >= 900

__device__ inline void pair_sync() {
    cooperative_groups::this_cluster().sync();
}

__device__ inline uint32_t *partners_shared(uint32_t *mine) {
    const auto pair = cooperative_groups::this_cluster();
    return pair.map_shared_rank(mine, pair.block_rank() ^ 1);
}

__device__ inline void send_to_partner(uint32_t *place, uint32_t word, void *spare) {
    const CopyBarrier barrier(spare, 0);
    if (threadIdx.x == 0)
        barrier.expect(blockDim.x * sizeof word);
    pair_sync();
    asm volatile(
        "{.reg .u32 place, arrivals;"
        "mapa.shared::cluster.u32 place, %0, %3; mapa.shared::cluster.u32 arrivals, %2, %3;"
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [place], %1, "
        "[arrivals];}" ::"r"(shared_address(place)),
        "r"(word), "r"(barrier.address), "r"(cooperative_groups::this_cluster().block_rank() ^ 1)
        : "memory");
    barrier.wait();
}

#endif
