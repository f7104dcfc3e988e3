// platforms/products.hpp on tensor cores.
#pragma once

#if __CUDA_ARCH__ >= 750

// A warp's step is 4 x 4 tiles, each of four words a lane.
struct Fragments {
    uint32_t a[4], b[2];
};

#define WARP_PRODUCT(name, text)                                                                   \
    struct name {                                                                                  \
        __device__ static __forceinline__ void add(uint32_t *d, const Fragments &f) {              \
            asm volatile(text                                                                      \
                         : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                          \
                         : "r"(f.a[0]), "r"(f.a[1]), "r"(f.a[2]), "r"(f.a[3]), "r"(f.b[0]),        \
                           "r"(f.b[1]));                                                           \
        }                                                                                          \
    }
#define MMA(shape, types)                                                                          \
    "mma.sync.aligned." shape ".row.col." types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "         \
    "{%0,%1,%2,%3};"

WARP_PRODUCT(WarpBfloat16, MMA("m16n8k16", "f32.bf16.bf16.f32"));
WARP_PRODUCT(WarpTf32, MMA("m16n8k8", "f32.tf32.tf32.f32"));
WARP_PRODUCT(WarpE4m3, MMA("m16n8k32", "f32.e4m3.e4m3.f32"));
WARP_PRODUCT(WarpE5m2, MMA("m16n8k32", "f32.e5m2.e5m2.f32"));
WARP_PRODUCT(WarpInt8, MMA("m16n8k32", "s32.s8.s8.s32"));
// Two m16n8k8 instructions, since Turing lacks m16n8k16.
WARP_PRODUCT(WarpHalf,
             "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, "
             "{%0,%1,%2,%3};"
             "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, "
             "{%0,%1,%2,%3};");
WARP_PRODUCT(WarpDouble, "{.reg .f64 a, b, d, e; mov.b64 a, {%4,%5}; mov.b64 b, {%8,%9};"
                         "mov.b64 d, {%0,%1}; mov.b64 e, {%2,%3};"
                         "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d,e}, {a}, {b}, {d,e};"
                         "mov.b64 {%0,%1}, d; mov.b64 {%2,%3}, e;}");

template <typename Product>
__device__ __forceinline__ void warp_products(const Factors &factors,
                                              uint32_t (&sums)[PRODUCT_WORDS]) {
    constexpr uint32_t ROUNDS = 16, LANES = 32;
    const auto *a = reinterpret_cast<const uint4 *>(factors.first) + factors.pick % 256 * 2;
    const auto *b = reinterpret_cast<const uint2 *>(factors.second) + factors.pick / 256 * 2;
    static_assert(2 * (512 + 256 + (ROUNDS + 3) * LANES) <= MATRIX_POOL_WORDS, "in the pool");
#pragma unroll
    for (uint32_t &sum : sums)
        sum = 0;
#pragma unroll 1
    for (uint32_t at = threadIdx.x; at < threadIdx.x + ROUNDS * LANES; at += LANES)
#pragma unroll
        for (uint32_t tile = 0; tile < PRODUCT_WORDS / 4; tile++) {
            const uint4 row = a[at + tile / 4 * LANES];
            const uint2 column = b[at + tile % 4 * LANES];
            Product::add(sums + 4 * tile, {{row.x, row.y, row.z, row.w}, {column.x, column.y}});
        }
}

#endif

#if __CUDA_ARCH__ == 900

#define EIGHT_SUMS(i)                                                                              \
    "+r"(d[i]), "+r"(d[(i) + 1]), "+r"(d[(i) + 2]), "+r"(d[(i) + 3]), "+r"(d[(i) + 4]),            \
        "+r"(d[(i) + 5]), "+r"(d[(i) + 6]), "+r"(d[(i) + 7])

// Multiplies a 64 x 128 tile, from operands of 32 bytes a row. `options` are the instruction's
// operands after the accumulate flag.
#define WARPGROUP_PRODUCT(name, shape_and_types, options)                                          \
    struct name {                                                                                  \
        __device__ static __forceinline__ void add(uint32_t (&d)[PRODUCT_WORDS], uint64_t a,       \
                                                   uint64_t b, uint32_t keep) {                    \
            asm volatile("{.reg .pred keep; setp.ne.u32 keep, %66, 0;"                             \
                         "wgmma.mma_async.sync.aligned.m64n128" shape_and_types " {"               \
                         "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"                  \
                         "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"        \
                         "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"        \
                         "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"         \
                         "}, %64, %65, keep" options ";}"                                          \
                         : EIGHT_SUMS(0), EIGHT_SUMS(8), EIGHT_SUMS(16), EIGHT_SUMS(24),           \
                           EIGHT_SUMS(32), EIGHT_SUMS(40), EIGHT_SUMS(48), EIGHT_SUMS(56)          \
                         : "l"(a), "l"(b), "r"(keep));                                             \
        }                                                                                          \
    }

WARPGROUP_PRODUCT(WarpgroupBfloat16, "k16.f32.bf16.bf16", ", 1, 1, 0, 0");
WARPGROUP_PRODUCT(WarpgroupHalf, "k16.f32.f16.f16", ", 1, 1, 0, 0");
WARPGROUP_PRODUCT(WarpgroupTf32, "k8.f32.tf32.tf32", ", 1, 1");
WARPGROUP_PRODUCT(WarpgroupE4m3, "k32.f32.e4m3.e4m3", ", 1, 1");
WARPGROUP_PRODUCT(WarpgroupE5m2, "k32.f32.e5m2.e5m2", ", 1, 1");
WARPGROUP_PRODUCT(WarpgroupInt8, "k32.s32.s8.s8", "");

// A tile without swizzle, whose blocks of 8 rows by 16 bytes lie end to end. Lengths are in 16
// bytes.
__device__ inline uint64_t describe_tile(const uint64_t *pool, uint32_t block) {
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(pool));
    return uint64_t{16} << 32 | 8 << 16 | (address % (1 << 18) / 16 + 8 * block);
}

template <typename Product>
__device__ __forceinline__ void warpgroup_products(const Factors &factors,
                                                   uint32_t (&sums)[PRODUCT_WORDS]) {
    constexpr uint32_t ROUNDS = 32;
    static_assert((64 + 3 * ROUNDS + 32) * 16 <= MATRIX_POOL_WORDS, "in the pool");
    const uint64_t a = describe_tile(factors.first, factors.pick % 64);
    const uint64_t b = describe_tile(factors.second, factors.pick / 1024);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (uint32_t round = 0; round < ROUNDS; round++)
        Product::add(sums, a + 8 * 2 * round, b + 8 * 3 * round, round);
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // Nothing else tells the compiler that the sums are not there until the wait has ended.
#pragma unroll
    for (uint32_t &sum : sums)
        asm volatile("" : "+r"(sum));
}

#endif
