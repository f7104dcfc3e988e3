// The simulated GPU's arithmetic: its circuits, fused multiply-adds and atomics.
#pragma once

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "platforms/chip.h"
#include "platforms/sim/collectives.hpp"
#include "platforms/sim/observer.h"
#include "platforms/sim/short_reals.hpp"

namespace sim {

inline float half_to_float(uint16_t half) {
    return static_cast<float>(widen(HALF, half));
}

inline float bfloat16_to_float(uint16_t value) {
    return __builtin_bit_cast(float, uint32_t{value} << 16);
}

// Flips the last bit of some results, as approximate hardware would, in the same way on every unit.
inline float approximate(float exact) {
    const auto bits = __builtin_bit_cast(uint32_t, exact);
    return std::isnormal(exact) ? __builtin_bit_cast(float, bits ^ (bits >> 7 & 1)) : exact;
}

template <typename Real>
bool is_in_faulty_band(Real result) {
    const sim_fault &fault = hardware.gpu.fault;
    return !fault.has_exponent || (std::isnormal(result) && std::ilogb(result) == fault.exponent);
}

template <typename Bits>
void show_to_observer(Bits a, Bits b, Bits c, rounding mode) {
    if (!sim_observe)
        return;
    const sim_multiply_add operation = {current->block->unit,
                                        current->block->index.x,
                                        current->index.x,
                                        8 * sizeof a,
                                        {a, b, c},
                                        mode};
    sim_observe(&operation);
}

// The host must already round as `mode` says.
template <typename Real>
Real fused(Real a, Real b, Real c, rounding mode) {
    using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
    show_to_observer(__builtin_bit_cast(Bits, a), __builtin_bit_cast(Bits, b),
                     __builtin_bit_cast(Bits, c), mode);
    const Real result = std::fma(a, b, c);
    auto bits = __builtin_bit_cast(Bits, result);
    current->cycles++;
    if (fault_fires_on_lane(FAULT_FMA_BIT) && is_in_faulty_band(result))
        bits ^= static_cast<Bits>(uint64_t{1} << hardware.gpu.fault.bit);
    return __builtin_bit_cast(Real, bits);
}

// Yields to other threads first, so that an earlier plain read of `word` can be stale, as on a real
// GPU.
template <typename Word, typename Update>
Word atomically(Word *word, Update update) {
    yield();
    const Word old = *word;
    if (!fault_fires_on_unit(FAULT_ATOMIC_LOST, current->block->unit))
        *word = update(old);
    return old;
}

} // namespace sim

inline uint64_t circuit_output(circuit from, uint64_t bits, unsigned width) {
    constexpr fault_kind faults[] = {FAULT_INTEGER_BIT, FAULT_NONE, FAULT_SPECIAL_BIT,
                                     FAULT_CONVERT_BIT};
    const auto bit = static_cast<unsigned>(hardware.gpu.fault.bit);
    const bool faulty =
        from != CIRCUIT_REAL && bit < width && sim::fault_fires_on_lane(faults[from]);
    return faulty ? bits ^ uint64_t { 1 } << bit : bits;
}

inline uint32_t count_ones(uint32_t bits) {
    return static_cast<uint32_t>(__builtin_popcount(bits));
}

inline uint32_t count_leading_zeros(uint32_t bits) {
    return bits ? static_cast<uint32_t>(__builtin_clz(bits)) : 32;
}

inline uint32_t swap_bytes(uint32_t bits) {
    return __builtin_bswap32(bits);
}

inline uint32_t reverse_bits(uint32_t bits) {
    bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
    bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
    return swap_bytes((bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f));
}

inline uint16_t half_add(uint16_t a, uint16_t b) {
    using namespace sim;
    return static_cast<uint16_t>(narrow(HALF, widen(HALF, a) + widen(HALF, b)));
}

inline uint16_t bfloat16_add(uint16_t a, uint16_t b) {
    using namespace sim;
    return static_cast<uint16_t>(narrow(BFLOAT16, bfloat16_to_float(a) + bfloat16_to_float(b)));
}

// Computing in double is safe: it holds exactly every sum so near a tie that rounding twice would
// matter.
inline uint32_t halves_fma(uint32_t a, uint32_t b, uint32_t c) {
    using namespace sim;
    show_to_observer(static_cast<uint16_t>(a), static_cast<uint16_t>(b), static_cast<uint16_t>(c),
                     ROUND_NEAREST);
    const auto half = [=](unsigned shift) {
        const double sum =
            widen(HALF, a >> shift) * widen(HALF, b >> shift) + widen(HALF, c >> shift);
        return narrow(HALF, sum) << shift;
    };
    return half(0) | half(16);
}

inline float __fmaf_rn(float a, float b, float c) {
    return sim::fused(a, b, c, ROUND_NEAREST);
}

inline double __fma_rn(double a, double b, double c) {
    return sim::fused(a, b, c, ROUND_NEAREST);
}

template <rounding Rounding, typename Real, unsigned Count>
void fma_rounded(const Real (&a)[Count], const Real (&b)[Count], Real (&sums)[Count]) {
    constexpr int host_modes[ROUNDINGS] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(host_modes[Rounding]);
    for (unsigned i = 0; i < Count; i++) {
        volatile Real sum = sums[i]; // keeps the compiler from moving it past a change of mode
        sum = sim::fused<Real>(a[i], b[i], sum, Rounding);
        sums[i] = sum;
    }
    std::fesetround(FE_TONEAREST);
}

inline uint32_t atomicAdd(uint32_t *word, uint32_t value) {
    return sim::atomically(word, [=](uint32_t old) { return old + value; });
}

template <typename Real>
void atomic_add_real(Real *sum, Real value) {
    sim::atomically(sum, [=](Real old) { return old + value; });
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
