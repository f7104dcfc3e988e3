// Multiply-adds at full rate, of the type that `variant` names. Every result goes into the digest.

#include "kernels/arithmetic_volume.h"
#include "kernels/kernel.hpp"

namespace {

template <volume_type Type>
struct WordOf {
    using Bits = uint32_t;
};

template <>
struct WordOf<VOLUME_DOUBLE> {
    using Bits = uint64_t;
};

template <volume_type Type>
using Word = typename WordOf<Type>::Bits;

template <volume_type Type>
__device__ __forceinline__ uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c) {
    [[maybe_unused]] const auto low = [](uint64_t bits) { return static_cast<uint32_t>(bits); };
    if constexpr (Type == VOLUME_FLOAT)
        return to_bits(__fmaf_rn(from_bits<float>(a), from_bits<float>(b), from_bits<float>(c)));
    else if constexpr (Type == VOLUME_DOUBLE)
        return to_bits(__fma_rn(from_bits<double>(a), from_bits<double>(b), from_bits<double>(c)));
    else if constexpr (Type == VOLUME_HALVES)
        return halves_fma(low(a), low(b), low(c));
    else
        return circuit_output(CIRCUIT_INTEGER, low(a) * low(b) + low(c), 32);
}

template <volume_type Type>
__device__ __forceinline__ void report_exponents(Thread &self) {
    const volume_layout layout = volume_layout_of(Type);
    UNROLLED_BY_4 // a lone warp would otherwise wait for each instruction
        for (uint32_t biased = 1; biased <= volume_exponent_count(layout); biased++) {
        uint64_t operands[3];
        volume_operands_for_exponent(layout, self.draw(biased, self.rank), biased, operands);
        self.report(multiply_add<Type>(operands[0], operands[1], operands[2]));
    }
}

template <volume_type Type>
struct Operands {
    Word<Type> of[ROLES][VOLUME_ROWS];

    __device__ __forceinline__ void make(const volume_run &run, volume_role role) {
        UNROLLED
        for (uint32_t i = 0; i < VOLUME_ROWS; i++)
            of[role][i] = static_cast<Word<Type>>(volume_operand(&run, role, i));
    }

    // The last two columns of a row compute a rounded product, and then its rounding error.
    __device__ __forceinline__ uint64_t result(uint32_t row, uint32_t column,
                                               uint64_t previous) const {
        const bool plain = column < VOLUME_COLUMNS - 2;
        const uint64_t undone = column % 2 ? previous ^ volume_signs(volume_layout_of(Type)) : 0;
        const uint32_t other = plain ? row + 1 + column : row;
        return multiply_add<Type>(of[ROLE_FIRST][row], of[ROLE_SECOND][other % VOLUME_COLUMNS],
                                  plain ? of[ROLE_ADDEND][column % VOLUME_ADDENDS] : undone);
    }
};

template <volume_type Type>
__device__ __forceinline__ void report_step(Thread &self, const Operands<Type> &operands) {
    constexpr uint32_t WORDS = Type == VOLUME_DOUBLE ? 2 : 1;
    uint64_t result = 0;
    self.report_bundle<VOLUME_RESULTS(Type) * WORDS>([&](uint32_t word) {
        if (word % WORDS == 0)
            result = operands.result(word / WORDS / VOLUME_COLUMNS, word / WORDS % VOLUME_COLUMNS,
                                     result);
        return static_cast<uint32_t>(result >> word % WORDS * 32);
    });
}

template <volume_type Type>
__device__ __forceinline__ void report_steps(Thread &self) {
    KEEP_ROLLED
    for (uint32_t step = 0; step < self.args.steps;) {
        volume_run run = volume_choose(volume_layout_of(Type), self.args.seed, step, self.rank);
        Operands<Type> operands;
        operands.make(run, ROLE_SECOND);
        operands.make(run, ROLE_ADDEND);
        KEEP_ROLLED
        do {
            volume_advance(&run);
            operands.make(run, ROLE_FIRST);
            report_step(self, operands);
        } while (++step % VOLUME_RUN_STEPS != 0 && step < self.args.steps);
    }
}

} // namespace

// Machine code: fma32, fma64, fma16
KERNEL(every_exponent) {
    report_exponents<VOLUME_FLOAT>(self);
    report_exponents<VOLUME_DOUBLE>(self);
    report_exponents<VOLUME_HALVES>(self);
}

// Machine code: fma32, fma64, fma16, no_spills
SATURATING_KERNEL(arithmetic_volume) {
    if (self.args.variant == VOLUME_FLOAT)
        report_steps<VOLUME_FLOAT>(self);
    else if (self.args.variant == VOLUME_DOUBLE)
        report_steps<VOLUME_DOUBLE>(self);
    else if (self.args.variant == VOLUME_HALVES)
        report_steps<VOLUME_HALVES>(self);
    else
        report_steps<VOLUME_INTEGER>(self);
}
