// platforms/device.hpp in CUDA.
#pragma once

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

#include "platforms/nvidia/pairs.hpp"
#include "platforms/nvidia/ptx.hpp"
#include "platforms/real_device.hpp"

constexpr unsigned MAX_WARP_WIDTH = 32;

__device__ constexpr unsigned warp_width() {
    return MAX_WARP_WIDTH;
}

__device__ constexpr bool shfl_wraps_source() {
    return true;
}

__device__ inline uint32_t unit_register() {
    uint32_t sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

__device__ inline uint32_t cycle_counter() {
    uint32_t cycles;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles) : : "memory");
    return cycles;
}

__device__ inline uint32_t cycles_since(uint32_t start) {
    return cycle_counter() - start;
}

__device__ inline void wait_cycles(uint32_t cycles) {
    const uint32_t start = cycle_counter();
    while (cycles_since(start) < cycles) {
    }
}

__device__ inline void *dynamic_shared() {
    extern __shared__ __align__(128) unsigned char shared[];
    return shared;
}

__device__ inline uint16_t half_add(uint16_t a, uint16_t b) {
    return __half_as_ushort(__hadd(__ushort_as_half(a), __ushort_as_half(b)));
}

__device__ inline uint16_t bfloat16_add(uint16_t a, uint16_t b) {
#if __CUDA_ARCH__ >= 800
    return __bfloat16_as_ushort(__hadd(__ushort_as_bfloat16(a), __ushort_as_bfloat16(b)));
#else
    const float sum = __uint_as_float(uint32_t{a} << 16) + __uint_as_float(uint32_t{b} << 16);
    return __bfloat16_as_ushort(__float2bfloat16_rn(sum));
#endif
}

__device__ inline uint32_t halves_fma(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result;
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    return result;
}

template <rounding Rounding, typename Real, unsigned Count>
__device__ __forceinline__ void fma_rounded(const Real (&a)[Count], const Real (&b)[Count],
                                            Real (&sums)[Count]) {
#pragma unroll
    for (unsigned i = 0; i < Count; i++)
        if constexpr (sizeof(Real) == 4)
            sums[i] = Rounding == ROUND_TO_ZERO ? __fmaf_rz(a[i], b[i], sums[i])
                      : Rounding == ROUND_DOWN  ? __fmaf_rd(a[i], b[i], sums[i])
                      : Rounding == ROUND_UP    ? __fmaf_ru(a[i], b[i], sums[i])
                                                : __fmaf_rn(a[i], b[i], sums[i]);
        else
            sums[i] = Rounding == ROUND_TO_ZERO ? __fma_rz(a[i], b[i], sums[i])
                      : Rounding == ROUND_DOWN  ? __fma_rd(a[i], b[i], sums[i])
                      : Rounding == ROUND_UP    ? __fma_ru(a[i], b[i], sums[i])
                                                : __fma_rn(a[i], b[i], sums[i]);
}

template <typename Real>
__device__ inline void atomic_add_real(Real *sum, Real value) {
    atomicAdd(sum, value);
}

__device__ inline uint32_t swap_bytes(uint32_t bits) {
    return __byte_perm(bits, 0, 0x0123);
}

__device__ inline uint32_t same_on_all_lanes(uint32_t value) {
    return __shfl_sync(~0U, value, 0);
}

template <unsigned Count>
__device__ __forceinline__ void keep_in_registers(uint32_t (&words)[Count]) {
#pragma unroll
    for (unsigned i = 0; i < Count; i++)
        asm volatile("" : "+r"(words[i]));
}

__device__ inline void publish_to_engines() {
    IF_SM90(asm volatile("fence.proxy.async;" ::: "memory"));
}

// HIP's warp intrinsics take no mask: every lane that the warp has takes part.
__device__ inline unsigned lanes_present() {
    const unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const unsigned lanes = blockDim.x * blockDim.y * blockDim.z - (rank & ~31U);
    return lanes >= 32 ? ~0U : (1U << lanes) - 1;
}

#define warp_sync() __syncwarp(lanes_present())
#define __shfl(value, source) __shfl_sync(lanes_present(), value, source)
#define __shfl_up(value, delta) __shfl_up_sync(lanes_present(), value, delta)
#define __shfl_down(value, delta) __shfl_down_sync(lanes_present(), value, delta)
#define __shfl_xor(value, mask) __shfl_xor_sync(lanes_present(), value, mask)
#define __ballot(vote) __ballot_sync(lanes_present(), vote)
#define __any(vote) __any_sync(lanes_present(), vote)
#define __all(vote) __all_sync(lanes_present(), vote)
