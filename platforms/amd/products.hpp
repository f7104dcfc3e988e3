// platforms/products.hpp by MFMA and WMMA. Builtins, since the compiler then adds the wait states.
#pragma once

// One instruction, or two where a lane's operand is only 32 bits. `Operand` is what a lane gives of
// each side, and `Tile` what it has of the sums `d`.
#define WAVE_PRODUCT(name, Element, elements, Sum, sums, ...)                                      \
    struct name {                                                                                  \
        using Operand = Vector<Element, elements>;                                                 \
        using Tile = Vector<Sum, sums>;                                                            \
        __device__ static __forceinline__ Tile add(Operand a, Operand b, Tile d, uint32_t,         \
                                                   uint32_t) {                                     \
            return __VA_ARGS__;                                                                    \
        }                                                                                          \
    }
#define MFMA(shape, a, b, d) __builtin_amdgcn_mfma_##shape(a, b, d, 0, 0, 0)
#define MFMA_TWICE(shape) MFMA(shape, a.hi, b.hi, MFMA(shape, a.lo, b.lo, d))

IF_CDNA(WAVE_PRODUCT(MfmaHalf, _Float16, 4, float, 16, MFMA(f32_32x32x8f16, a, b, d));)
IF_CDNA(WAVE_PRODUCT(MfmaFloat, float, 2, float, 16, MFMA_TWICE(f32_32x32x2f32));)
IF_MI100(WAVE_PRODUCT(MfmaBfloat16, short, 4, float, 16, MFMA_TWICE(f32_32x32x4bf16));)
IF_CDNA2(WAVE_PRODUCT(MfmaBfloat16, short, 4, float, 16, MFMA(f32_32x32x8bf16_1k, a, b, d));)
IF_CDNA2(WAVE_PRODUCT(MfmaDouble, double, 1, double, 4, MFMA(f64_16x16x4f64, a.x, b.x, d));)
IF_MI300(WAVE_PRODUCT(MfmaTf32, float, 2, float, 16, MFMA(f32_32x32x4_xf32, a, b, d));)

#if defined(__gfx908__) || defined(__gfx90a__)
WAVE_PRODUCT(MfmaInt8, int, 2, int, 16, MFMA_TWICE(i32_32x32x8i8));
#elif defined(__gfx942__) || defined(__gfx950__)
WAVE_PRODUCT(MfmaInt8, long, 1, int, 16, MFMA(i32_32x32x16_i8, a.x, b.x, d));
WAVE_PRODUCT(MfmaE4m3, long, 1, float, 16, MFMA(f32_32x32x16_fp8_fp8, a.x, b.x, d));
WAVE_PRODUCT(MfmaE5m2, long, 1, float, 16, MFMA(f32_32x32x16_bf8_bf8, a.x, b.x, d));
#elif defined(__GFX11__)
#define WMMA(sum, operand) __builtin_amdgcn_wmma_##sum##_16x16x16_##operand##_w32
WAVE_PRODUCT(WmmaHalf, _Float16, 16, float, 8, WMMA(f32, f16)(a, b, d));
WAVE_PRODUCT(WmmaBfloat16, short, 16, float, 8, WMMA(f32, bf16)(a, b, d));
WAVE_PRODUCT(WmmaInt8, int, 4, int, 8, WMMA(i32, iu8)(true, a, true, b, d, false));
#elif defined(__gfx1200__) || defined(__gfx1201__)
#define WMMA(sum, operand) __builtin_amdgcn_wmma_##sum##_16x16x16_##operand##_w32_gfx12
WAVE_PRODUCT(WmmaHalf, _Float16, 8, float, 8, WMMA(f32, f16)(a, b, d));
WAVE_PRODUCT(WmmaBfloat16, short, 8, float, 8, WMMA(f32, bf16)(a, b, d));
WAVE_PRODUCT(WmmaInt8, int, 2, int, 8, WMMA(i32, iu8)(true, a, true, b, d, false));
WAVE_PRODUCT(WmmaE4m3, int, 2, float, 8, WMMA(f32, fp8_fp8)(a, b, d));
WAVE_PRODUCT(WmmaE5m2, int, 2, float, 8, WMMA(f32, bf8_bf8)(a, b, d));
#endif

#ifdef __gfx950__
// These shapes are twice as deep as MI300's, or four times with scales, and alone reach full rate.
WAVE_PRODUCT(Half32x32, _Float16, 8, float, 16, MFMA(f32_32x32x16_f16, a, b, d));
WAVE_PRODUCT(Half16x16, _Float16, 8, float, 4, MFMA(f32_16x16x32_f16, a, b, d));
WAVE_PRODUCT(Bfloat32x32, __bf16, 8, float, 16, MFMA(f32_32x32x16_bf16, a, b, d));
WAVE_PRODUCT(Bfloat16x16, __bf16, 8, float, 4, MFMA(f32_16x16x32_bf16, a, b, d));
WAVE_PRODUCT(Bytes32x32, int, 4, int, 16, MFMA(i32_32x32x32_i8, a, b, d));
WAVE_PRODUCT(Bytes16x16, int, 4, int, 4, MFMA(i32_16x16x64_i8, a, b, d));

// As the instruction numbers them.
enum ScaledFormat { SCALED_E4M3, SCALED_E5M2, SCALED_E2M3, SCALED_E3M2, SCALED_E2M1 };

// A product of tiles of `Size` x `Size`, in which each side is multiplied by a power of two.
template <ScaledFormat Format, int Size>
struct Scaled {
    using Operand = Vector<int, Format == SCALED_E2M1 ? 4 : 8>;
    using Tile = Vector<float, Size * Size / 64>;

    // The instruction reads as many words as the format needs. A word of the pool has eight
    // elements of six bits in its low 48, and here the gaps are closed.
    __device__ static __forceinline__ Vector<int, 8> packed(Operand words) {
        const auto join = [&](int low, int high, int bytes) {
            return static_cast<int>(__builtin_amdgcn_perm(words[high], words[low], bytes));
        };
        constexpr int LOW_HALVES = 0x05040100, MIDDLE = 0x05040302;
        if constexpr (Format == SCALED_E2M1)
            return {words[0], words[1], words[2], words[3]};
        else if constexpr (Format == SCALED_E2M3 || Format == SCALED_E3M2)
            return {words[0], join(1, 2, LOW_HALVES), join(2, 3, MIDDLE),
                    words[4], join(5, 6, LOW_HALVES), join(6, 7, MIDDLE)};
        else
            return words;
    }

    // The scales differ with `pick` and the round, over a range in which each of their bits
    // changes. Their products in four rounds are 2, 1/2, 1/2 and 1, which add up to 4: sums of
    // equal operands come out as without scales, and no others do.
    __device__ static __forceinline__ Tile add(Operand a, Operand b, Tile d, uint32_t pick,
                                               uint32_t round) {
        constexpr int ONE = 127;
        const int apart = static_cast<int>((pick + round) % 32) - 16;
        const int product = round % 4 == 0 ? 1 : round % 4 == 3 ? 0 : -1;
        int a_scale = ONE + apart, b_scale = ONE - apart + product;
        asm("" : "+v"(a_scale), "+v"(b_scale)); // as in jobs, whose scales differ by lane
        if constexpr (Size == 32)
            return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(packed(a), packed(b), d, Format,
                                                                   Format, 0, a_scale, 0, b_scale);
        else
            return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(packed(a), packed(b), d, Format,
                                                                    Format, 0, a_scale, 0, b_scale);
    }
};
#endif

// RDNA 3 wants the same operands in both halves of a wave.
#ifdef __GFX11__
constexpr uint32_t DISTINCT_OPERANDS = 16;
#else
constexpr uint32_t DISTINCT_OPERANDS = MAX_WARP_WIDTH;
#endif

// The largest power of two, up to 32, that is no more than `room`.
constexpr uint32_t rounds_within(uint32_t room) {
    return room >= 32 ? 32 : room >= 16 ? 16 : room >= 8 ? 8 : 4;
}

// A wave's step is a few rows of tiles, each of which adds up ROUNDS products. Each round has
// operands of its own, so the pool has room for fewer rounds where those are wide.
template <typename Product>
__device__ __forceinline__ void wave_products(const Factors &factors,
                                              uint32_t (&sums)[PRODUCT_WORDS]) {
    using Operand = typename Product::Operand;
    using Tile = typename Product::Tile;
    constexpr uint32_t TILES = 4 * PRODUCT_WORDS / sizeof(Tile), ROWS = TILES < 16 ? 2 : 4;
    constexpr uint32_t ROUND_WORDS = DISTINCT_OPERANDS * sizeof(Operand) / sizeof(uint64_t);
    constexpr uint32_t SPACING = ROUND_WORDS > 64 ? ROUND_WORDS : 64;
    // `pick` and the wave's number each move the start by less than 256 words.
    constexpr uint32_t ROOM = (MATRIX_POOL_WORDS - 256 - 256) / SPACING - TILES / ROWS;
    constexpr uint32_t ROUNDS = rounds_within(ROOM);
    static_assert(ROUNDS <= ROOM && ROOM < MATRIX_POOL_WORDS, "in the pool");

    const uint32_t wave = threadIdx.x / MAX_WARP_WIDTH % 4;
    const uint32_t own = wave * 64 + threadIdx.x % DISTINCT_OPERANDS * sizeof(Operand) / 8;
    const uint64_t *a = factors.first + factors.pick % 64 * 4 + own;
    const uint64_t *b = factors.second + factors.pick / 1024 * 4 + own;
    Tile tiles[TILES] = {};
#pragma unroll 2
    for (uint32_t round = 0; round < ROUNDS; round++)
#pragma unroll
        for (uint32_t tile = 0; tile < TILES; tile++) {
            Operand row, column;
            __builtin_memcpy(&row, a + (round + tile % ROWS) * SPACING, sizeof row);
            __builtin_memcpy(&column, b + (round + tile / ROWS) * SPACING, sizeof column);
            tiles[tile] = Product::add(row, column, tiles[tile], factors.pick, round);
        }

    constexpr uint32_t WORDS = PRODUCT_WORDS / TILES;
#pragma unroll
    for (uint32_t i = 0; i < PRODUCT_WORDS; i++)
        sums[i] = __builtin_bit_cast(Vector<uint32_t, WORDS>, tiles[i / WORDS])[i % WORDS];
}
