// The routes that only NVIDIA has, by loads and stores and between threads.
#pragma once

#include "platforms/nvidia/engine_routes.hpp"

#define COPY_BY(load, store)                                                                       \
    (for_each_in_tile<uint32_t>(stage,                                                             \
                                [&](uint32_t i) {                                                  \
                                    asm volatile("{.reg .b32 t;" load ".b32 t, [%1];" store        \
                                                 ".b32 [%0], t;}" ::"l"(stage.global_to + i),      \
                                                 "l"(stage.global_from + i)                        \
                                                 : "memory");                                      \
                                }),                                                                \
     stage.global_to)

// The choice at run time forces generic addressing, since the compiler cannot know the address
// spaces.
__device__ inline uint32_t *copy_generically(const Stage &stage) {
    return copy_as<FourWords>(stage, stage.random & 1 ? stage.global_to : stage.shared_to,
                              stage.random & 2 ? stage.global_from : stage.shared_from);
}

struct Keys {
    static constexpr uint32_t COUNT = 256, FACTOR = 0x9e3779b1;
    uint32_t at[COUNT] = {};

    constexpr Keys() {
        for (uint32_t i = 0; i < COUNT; i++)
            at[i] = i * FACTOR;
    }
};

static __constant__ Keys constant_keys = Keys();

__device__ inline uint32_t *copy_keyed_by_constants(const Stage &stage) {
    return copy_through(stage, [](uint32_t word) {
        return word ^ constant_keys.at[word % Keys::COUNT] ^ word % Keys::COUNT * Keys::FACTOR;
    });
}

__device__ inline uint32_t *copy_through_local_memory(const Stage &stage) {
    return copy_through(stage, [&](uint32_t word) {
        volatile uint32_t local[8];
        local[word % 8] = word;
        local[(word + 1 + stage.random % 7) % 8] = ~word;
        return local[word % 8];
    });
}

// Rebuilds the low byte of each 16-bit half by atomic half2 additions, four bits from each of two
// threads. The high bytes would not fit exactly, so they are copied.
__device__ inline uint32_t *copy_by_sums_of_halves(const Stage &stage) {
    for_each_in_tile<uint32_t>(stage, [&](uint32_t i) {
        for (uint32_t shift = 0; shift < 8; shift += 4) {
            const uint32_t at = i ^ 16 * shift, bits = stage.shared_from[at] & 0xf000f << shift;
            atomicAdd(reinterpret_cast<__half2 *>(stage.global_to + at),
                      __floats2half2_rn(bits & 0xff, bits >> 16));
        }
    });
    __threadfence();
    __syncthreads();
    for_each_in_tile<uint32_t>(stage, [&](uint32_t i) {
        const float2 sums =
            __half22float2(__ldcg(reinterpret_cast<__half2 *>(stage.global_to + i)));
        stage.shared_to[i] = (static_cast<uint32_t>(sums.x) | static_cast<uint32_t>(sums.y) << 16) ^
                             (stage.shared_from[i] & 0xff00ff00);
    });
    return stage.shared_to;
}

// Checks __syncthreads_count, _or and _and. A wrong answer corrupts the copied words.
__device__ inline uint32_t *copy_through_barriers(const Stage &stage) {
    const uint32_t count = stage.random % (ROUTE_THREADS + 1);
    const uint32_t wrong = (__syncthreads_count(stage.rank < count) - count) |
                           (!__syncthreads_or(stage.rank == count) ^ (count == ROUTE_THREADS)) |
                           (!__syncthreads_and(stage.rank != count) ^ (count < ROUTE_THREADS));
    return copy_through(stage, [=](uint32_t word) { return word ^ wrong; });
}

// Each half of the warps fetches half of the tile, says so at a barrier without waiting there, and
// passes on what the other half has fetched.
__device__ inline uint32_t *copy_by_handing_over(const Stage &stage) {
    constexpr uint32_t HALF = ROUTE_THREADS / 2;
    for_each_in_tile<uint32_t>(stage,
                               [&](uint32_t i) { stage.shared_to[i] = stage.global_from[i]; });
    if (stage.rank < HALF)
        asm volatile("bar.arrive 1, %0; bar.sync 2, %0;" ::"n"(+ROUTE_THREADS) : "memory");
    else
        asm volatile("bar.arrive 2, %0; bar.sync 1, %0;" ::"n"(+ROUTE_THREADS) : "memory");
    for_each_in_tile<uint32_t>(
        stage, [&](uint32_t i) { stage.global_to[i ^ HALF] = stage.shared_to[i ^ HALF]; });
    return stage.global_to;
}

__device__ inline uint32_t *copy_keyed_by_matches(const Stage &stage) {
    return copy_through(stage, [](uint32_t word) {
        const uint32_t odd = __ballot_sync(~0U, word & 1), high = __ballot_sync(~0U, word >> 31);
        const uint32_t alike = (word & 1 ? odd : ~odd) & (word >> 31 ? high : ~high);
        return word ^ alike ^ __match_any_sync(~0U, word & 0x80000001);
    });
}

#if __CUDA_ARCH__ >= 800
// Each lane in turn passes its word through four warp reductions, in which the other lanes' inputs
// cancel out.
__device__ inline uint32_t *copy_through_reductions(const Stage &stage) {
    return copy_through(stage, [&](uint32_t word) {
#pragma unroll 1
        for (uint32_t lane = 0; lane < 32; lane++) {
            const bool mine = stage.rank % 32 == lane;
            uint32_t received = __reduce_add_sync(~0U, mine ? word - 31 * lane : lane);
            received = __reduce_xor_sync(~0U, mine ? received ^ lane : lane);
            received = __reduce_min_sync(~0U, mine ? received : ~0U);
            received = __reduce_or_sync(~0U, mine ? received : 0);
            word = mine ? received : word;
        }
        return word;
    });
}
#endif

#if __CUDA_ARCH__ >= 750
// Each warp has four matrices of 8 x 8 halves. A lane addresses a row, and holds a word of each.
struct Matrices {
    uint32_t first_word, lane, words[4];

    __device__ explicit Matrices(const Stage &stage)
        : first_word(stage.rank / 32 * 128), lane(stage.rank % 32) {}

    __device__ uint32_t row_in(const uint32_t *tile) const {
        return shared_address(tile + first_word + 4 * lane);
    }

    __device__ uint32_t *put_in(uint32_t *tile) const {
        for (uint32_t i = 0; i < 4; i++)
            tile[first_word + 32 * i + lane] = words[i];
        return tile;
    }
};

#define LOAD_MATRICES(manner, m, tile)                                                             \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" manner ".shared.b16 {%0,%1,%2,%3}, [%4];"         \
                 : "=r"(m.words[0]), "=r"(m.words[1]), "=r"(m.words[2]), "=r"(m.words[3])          \
                 : "r"(m.row_in(tile))                                                             \
                 : "memory")
#define STORE_MATRICES(manner, m, tile)                                                            \
    asm volatile("stmatrix.sync.aligned.m8n8.x4" manner                                            \
                 ".shared.b16 [%4], {%0,%1,%2,%3};" ::"r"(m.words[0]),                             \
                 "r"(m.words[1]), "r"(m.words[2]), "r"(m.words[3]), "r"(m.row_in(tile))            \
                 : "memory")

__device__ inline uint32_t *copy_by_matrix_loads(const Stage &stage) {
    Matrices matrices(stage);
    LOAD_MATRICES("", matrices, stage.shared_from);
    return matrices.put_in(stage.shared_to);
}

__device__ inline uint32_t *copy_by_transposing(const Stage &stage) {
    Matrices matrices(stage);
    LOAD_MATRICES(".trans", matrices, stage.shared_from);
    for (uint32_t &word : matrices.words)
        asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
    return matrices.put_in(stage.shared_to);
}

template <bool Transposed>
__device__ inline uint32_t *copy_by_matrix_stores(const Stage &stage) {
    Matrices matrices(stage);
    if constexpr (Transposed) {
        LOAD_MATRICES(".trans", matrices, stage.shared_from);
        STORE_MATRICES(".trans", matrices, stage.shared_to);
    } else {
        LOAD_MATRICES("", matrices, stage.shared_from);
        STORE_MATRICES("", matrices, stage.shared_to);
    }
    return stage.shared_to;
}
#endif
