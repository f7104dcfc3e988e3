// The simulated GPU's arithmetic: 16-bit floats, fused multiply-adds and atomics.
#pragma once

#include <algorithm>
#include <cmath>

#include "platforms/sim/meeting.hpp"

namespace sim {

// Neither direction knows subnormals, infinities or NaNs: a healthy run has none.
inline float half_to_float(uint16_t half) {
    const uint32_t sign = (half & 0x8000U) << 16, magnitude = half & 0x7fffU;
    return __builtin_bit_cast(float, sign | (magnitude ? (magnitude + (112 << 10)) << 13 : 0));
}

inline uint32_t shift_rounding_to_even(uint32_t bits, unsigned shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

inline uint16_t float_to_half(float value) {
    const auto bits = __builtin_bit_cast(uint32_t, value);
    const uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
    return static_cast<uint16_t>(
        sign | (magnitude ? shift_rounding_to_even(magnitude, 13) - (112 << 10) : 0));
}

inline float bfloat16_to_float(uint16_t value) {
    return __builtin_bit_cast(float, uint32_t{value} << 16);
}

template <typename Bits, typename Real>
Real fused(Real a, Real b, Real c) {
    auto bits = __builtin_bit_cast(Bits, std::fma(a, b, c));
    current->cycles++;
    if (fault_strikes_lane(FAULT_FMA_BIT))
        bits ^= static_cast<Bits>(uint64_t{1} << hardware.gpu.fault.bit);
    return __builtin_bit_cast(Real, bits);
}

// Others get their turn first, so that a thread's earlier read of `word` may be out of date.
template <typename Update>
uint32_t atomically(uint32_t *word, Update update) {
    yield();
    const uint32_t old = *word;
    if (!fault_strikes_unit(FAULT_ATOMIC_LOST, current->block->unit))
        *word = update(old);
    return old;
}

} // namespace sim

inline uint16_t half_add(uint16_t a, uint16_t b) {
    return sim::float_to_half(sim::half_to_float(a) + sim::half_to_float(b));
}

inline uint16_t bfloat16_add(uint16_t a, uint16_t b) {
    const float sum = sim::bfloat16_to_float(a) + sim::bfloat16_to_float(b);
    return static_cast<uint16_t>(
        sim::shift_rounding_to_even(__builtin_bit_cast(uint32_t, sum), 16));
}

inline float __fmaf_rn(float a, float b, float c) {
    return sim::fused<uint32_t>(a, b, c);
}

inline double __fma_rn(double a, double b, double c) {
    return sim::fused<uint64_t>(a, b, c);
}

inline uint32_t atomicAdd(uint32_t *word, uint32_t value) {
    return sim::atomically(word, [=](uint32_t old) { return old + value; });
}

inline uint32_t atomicMax(uint32_t *word, uint32_t value) {
    return sim::atomically(word, [=](uint32_t old) { return std::max(old, value); });
}

inline uint32_t atomicExch(uint32_t *word, uint32_t value) {
    return sim::atomically(word, [=](uint32_t /*old*/) { return value; });
}

inline uint32_t atomicCAS(uint32_t *word, uint32_t expected, uint32_t value) {
    return sim::atomically(word, [=](uint32_t old) { return old == expected ? value : old; });
}
