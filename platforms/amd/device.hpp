// platforms/device.hpp in HIP.
#pragma once

#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>
#include <stdint.h>
#endif

#include "platforms/amd/unit.h"
#include "platforms/real_device.hpp"

// Newer compilers drop __AMDGCN_WAVEFRONT_SIZE. The host's pass takes the width that always
// compiles.
#if defined(__GFX8__) || defined(__GFX9__)
constexpr unsigned MAX_WARP_WIDTH = 64;
#elif __clang_major__ < 15 // ROCm 5.2's own compiler has no macros for families
constexpr unsigned MAX_WARP_WIDTH = __AMDGCN_WAVEFRONT_SIZE;
#else
constexpr unsigned MAX_WARP_WIDTH = 32;
#endif

__device__ constexpr unsigned warp_width() {
    return MAX_WARP_WIDTH;
}

__device__ constexpr bool shfl_wraps_source() {
    return HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR >= 507;
}

// Not the builtin, which the compiler may take for a constant: a preempted wave can move.
template <int Register>
__device__ inline uint32_t hardware_register() {
    uint32_t value;
    asm volatile("s_getreg_b32 %0, hwreg(%1)" : "=s"(value) : "n"(Register));
    return value;
}

// HIP's __smid() leaves out gfx942's die, or takes one layout for every chip.
__device__ inline uint32_t unit_register() {
    [[maybe_unused]] constexpr int REG_HW_ID = 4, REG_XCC_ID = 20, REG_HW_ID1 = 23;
#if defined(__gfx908__) || defined(__gfx90a__)
    return hardware_register<REG_HW_ID>() & CDNA_UNIT_BITS;
#elif defined(__gfx942__) || defined(__gfx950__)
    return (hardware_register<REG_HW_ID>() & CDNA_UNIT_BITS) |
           (hardware_register<REG_XCC_ID>() << CDNA_DIE_SHIFT & CDNA_DIE_BITS);
#elif defined(__GFX10__) || defined(__gfx1030__)
    return hardware_register<REG_HW_ID1>() & GFX10_UNIT_BITS;
#elif defined(__GFX11__) || defined(__gfx1200__) || defined(__gfx1201__)
    return hardware_register<REG_HW_ID1>() & RDNA_UNIT_BITS;
#else
    return 0;
#endif
}

// gfx11's cycle counter has only 20 bits and wraps within a kernel, so use its constant-rate clock:
// units are only compared with each other. On gfx10.3, some versions of clock64() read a 20-bit
// counter too.
__device__ inline uint32_t cycle_counter() {
#if defined(__GFX11__)
    return static_cast<uint32_t>(wall_clock64());
#elif defined(__GFX10__)
    return static_cast<uint32_t>(__builtin_amdgcn_s_memtime());
#else
    return static_cast<uint32_t>(clock64());
#endif
}

__device__ inline uint32_t cycles_since(uint32_t start) {
    return cycle_counter() - start;
}

// Counts sleeps of 64 cycles, since some chips' clocks wrap too soon to wait on.
__device__ inline void wait_cycles(uint32_t cycles) {
    for (uint32_t slept = 0; slept < cycles; slept += 64)
        __builtin_amdgcn_s_sleep(1);
}

__device__ inline void warp_sync() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__device__ inline void *dynamic_shared() {
    extern __shared__ __attribute__((aligned(128))) unsigned char shared[];
    return shared;
}

__device__ inline uint16_t half_add(uint16_t a, uint16_t b) {
    const _Float16 sum = __builtin_bit_cast(_Float16, a) + __builtin_bit_cast(_Float16, b);
    return __builtin_bit_cast(uint16_t, sum);
}

// These chips add bfloat16 as float, and round in software.
__device__ inline uint16_t bfloat16_add(uint16_t a, uint16_t b) {
    const uint32_t sum =
        __float_as_uint(__uint_as_float(uint32_t{a} << 16) + __uint_as_float(uint32_t{b} << 16));
    return static_cast<uint16_t>((sum + 0x7fff + (sum >> 16 & 1)) >> 16);
}

template <typename T, int Length>
using Vector = T __attribute__((ext_vector_type(Length)));
using TwoHalves = Vector<_Float16, 2>;
using TwoFloats = Vector<float, 2>;
using TwoInt16 = Vector<short, 2>;
using TwoUint16 = Vector<unsigned short, 2>;

// The bits of `operate` on the values of type T whose bits are given.
template <typename T, typename Operate>
__device__ __forceinline__ uint64_t bits_after(Operate operate, uint64_t a, uint64_t b,
                                               uint64_t c) {
    T operands[3];
    __builtin_memcpy(&operands[0], &a, sizeof(T));
    __builtin_memcpy(&operands[1], &b, sizeof(T));
    __builtin_memcpy(&operands[2], &c, sizeof(T));
    const T result = operate(operands[0], operands[1], operands[2]);
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &result, sizeof result);
    return bits;
}

// Extracts a half behind an optimisation barrier. Otherwise clang uses the packed instruction and
// discards one result.
__device__ inline _Float16 lone_half(uint64_t bits) {
    auto half = __builtin_bit_cast(_Float16, static_cast<uint16_t>(bits));
    asm("" : "+v"(half));
    return half;
}

// Compilers before clang 17 have no builtin for this on vectors.
template <typename T>
__device__ inline T fused(T a, T b, T c) {
#pragma clang fp contract(on)
    return a * b + c;
}

// Newer compilers deprecate the older name for floating-point numbers.
template <typename T>
__device__ inline T lesser(T a, T b) {
#if __has_builtin(__builtin_elementwise_minnum)
    return __builtin_elementwise_minnum(a, b);
#else
    return __builtin_elementwise_min(a, b);
#endif
}

__device__ inline uint32_t halves_fma(uint32_t a, uint32_t b, uint32_t c) {
    return static_cast<uint32_t>(bits_after<TwoHalves>(fused<TwoHalves>, a, b, c));
}

// The low four bits of the MODE register: two for floats, and two for doubles and halves. Two
// writes of it need two wait states between them.
template <rounding Rounding>
__device__ __forceinline__ void set_rounding() {
    constexpr int REG_MODE = 1;
    constexpr int FIELD = Rounding == ROUND_UP        ? 1
                          : Rounding == ROUND_DOWN    ? 2
                          : Rounding == ROUND_TO_ZERO ? 3
                                                      : 0;
    asm volatile("s_setreg_imm32_b32 hwreg(%0, 0, 4), %1\n\ts_nop 1"
                 :
                 : "n"(REG_MODE), "n"(FIELD << 2 | FIELD));
}

// Rounding is a state of the wave. The compiler assumes that it is to nearest, and sets it back
// before a builtin on doubles, so this is assembly. The caller must do no other arithmetic on
// reals, which the compiler could move in between.
template <rounding Rounding, typename Real, unsigned Count>
__device__ __forceinline__ void fma_rounded(const Real (&a)[Count], const Real (&b)[Count],
                                            Real (&sums)[Count]) {
    set_rounding<Rounding>();
#pragma unroll
    for (unsigned i = 0; i < Count; i++)
        if constexpr (sizeof(Real) == 4)
            asm volatile("v_fma_f32 %0, %1, %2, %3"
                         : "=v"(sums[i])
                         : "v"(a[i]), "v"(b[i]), "v"(sums[i]));
        else
            asm volatile("v_fma_f64 %0, %1, %2, %3"
                         : "=v"(sums[i])
                         : "v"(a[i]), "v"(b[i]), "v"(sums[i]));
    set_rounding<ROUND_NEAREST>();
}

// unsafeAtomicAdd() is the hardware instruction. It is unsafe only in memory that the host shares.
template <typename Real>
__device__ inline void atomic_add_real(Real *sum, Real value) {
    IF_CDNA2(return static_cast<void>(unsafeAtomicAdd(sum, value));)
    atomicAdd(sum, value);
}

__device__ inline uint32_t swap_bytes(uint32_t bits) {
    return __builtin_bswap32(bits);
}

__device__ inline uint32_t same_on_all_lanes(uint32_t value) {
    return static_cast<uint32_t>(__builtin_amdgcn_readfirstlane(static_cast<int>(value)));
}

// The assembly is empty, so it needs no wait states.
template <unsigned Count>
__device__ __forceinline__ void keep_in_registers(uint32_t (&words)[Count]) {
#pragma unroll
    for (unsigned i = 0; i < Count; i++)
        asm volatile("" : "+v"(words[i]));
}

__device__ inline void publish_to_engines() {}

#include "platforms/amd/narrow.hpp"
