// The parts of platforms/device.hpp that are the same in HIP and CUDA. Include it after the
// vendor's own headers.
#pragma once

#include "platforms/chip.h"

#define KERNEL_PARAMETER(type) const type
#define KERNEL_ADDRESS(entry) entry
#define STATIC_SHARED(type, name, count) __shared__ type name[count]

__device__ inline uint64_t circuit_output(circuit /*from*/, uint64_t bits, unsigned /*width*/) {
    return bits;
}

__device__ inline uint64_t over_link(const void * /*place*/, uint64_t word) {
    return word;
}

__device__ inline uint32_t count_ones(uint32_t bits) {
    return __popc(bits);
}

__device__ inline uint32_t count_leading_zeros(uint32_t bits) {
    return __clz(static_cast<int>(bits));
}

__device__ inline uint32_t reverse_bits(uint32_t bits) {
    return __brev(bits);
}
