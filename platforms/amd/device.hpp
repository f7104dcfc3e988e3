// platforms/device.hpp in HIP.
#pragma once

#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>
#include <stdint.h>
#endif

// Newer compilers drop __AMDGCN_WAVEFRONT_SIZE. The host's pass takes the width that always
// compiles.
#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) ||    \
    defined(__gfx942__) || defined(__gfx950__) || defined(__GFX9__)
constexpr unsigned MAX_WARP_WIDTH = 64;
#else
constexpr unsigned MAX_WARP_WIDTH = 32;
#endif

__device__ constexpr unsigned warp_width() {
    return MAX_WARP_WIDTH;
}

__device__ constexpr bool shfl_wraps_source() {
    return HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR >= 507;
}

__device__ inline uint32_t unit_register() {
    return 0;
}

__device__ inline uint32_t cycle_counter() {
    return static_cast<uint32_t>(clock64());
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
