// Each row of the platform's table of instructions, on the operands that the host's program picks.

#include "kernels/instructions.h"
#include "kernels/kernel.hpp"

namespace {

#define X(kind, type, ...) using Type##kind = type;
OPERAND_KINDS(X)
#undef X

// Rows are numbered in the order in which they stand, as on the host.
template <int Row>
struct Instruction;

constexpr int ROWS_START = __COUNTER__ + 1;
#define INSTRUCTION(needs, circuit, name, R, A, B, C, accuracy, formula, code, ...)                \
    template <>                                                                                    \
    struct Instruction<__COUNTER__ - ROWS_START> {                                                 \
        static constexpr bool SWEPT = CIRCUIT_##circuit == CIRCUIT_SPECIAL;                        \
        static constexpr int OPERAND_BYTES = sizeof(Type##A);                                      \
        __device__ static __forceinline__ uint64_t execute([[maybe_unused]] uint64_t a,            \
                                                           [[maybe_unused]] uint64_t b,            \
                                                           [[maybe_unused]] uint64_t c) {          \
            [[maybe_unused]] const auto x = from_bits<Type##A>(a);                                 \
            [[maybe_unused]] const auto y = from_bits<Type##B>(b);                                 \
            [[maybe_unused]] const auto z = from_bits<Type##C>(c);                                 \
            Type##R result = {};                                                                   \
            IF_##needs(result = static_cast<Type##R>(__VA_ARGS__));                                \
            return circuit_output(CIRCUIT_##circuit, to_bits(result), 8 * sizeof result);          \
        }                                                                                          \
    };
#include INSTRUCTION_TABLE
#undef INSTRUCTION

template <typename Use>
__device__ __forceinline__ void with_instruction(uint32_t row, Use use) {
    constexpr int CASES_START = __COUNTER__ + 1;
#define INSTRUCTION(...) INSTRUCTION_CASE(__COUNTER__ - CASES_START)
#define INSTRUCTION_CASE(number)                                                                   \
    case number:                                                                                   \
        return use(Instruction<number>{});
    switch (row) {
#include INSTRUCTION_TABLE
    }
}

__device__ inline uint64_t rotate_left(uint64_t bits, int count) {
    return bits << count | bits >> (64 - count);
}

// For a 64-bit operand, `bits` become the top half, since the approximate instructions read only
// that.
template <typename Swept>
__device__ __forceinline__ uint32_t sweep_one(uint32_t bits) {
    const uint64_t result =
        Swept::execute(Swept::OPERAND_BYTES == 8 ? uint64_t{bits} << 32 : bits, 0, 0);
    return static_cast<uint32_t>(Swept::OPERAND_BYTES == 8 ? result >> 32 : result);
}

template <typename Swept>
__device__ __forceinline__ void sweep_runs(Thread &self) {
    const auto *runs = reinterpret_cast<const sweep_run *>(self.args.inputs);
    const sweep_run swept = runs[1];
    uint32_t bits = runs[0].first + self.rank * runs[0].stride;
    uint32_t apart = self.block_size * runs[0].stride;
    KEEP_ROLLED
    for (uint32_t step = 0; step <= self.args.steps; step++) {
        const uint32_t first = sweep_one<Swept>(bits);
        self.report(first);
        self.report_bundle<SWEEP_WIDTH>(
            [&](uint32_t i) { return i == 0 ? first : sweep_one<Swept>(bits + i * apart); });
        apart = self.block_size * swept.stride;
        bits = swept.first + self.rank * swept.stride + step * SWEEP_WIDTH * apart;
    }
}

} // namespace

// Machine code: instruction_table
KERNEL(instructions) {
    const uint64_t *pool = self.args.inputs;
    const auto *visits = reinterpret_cast<const visit *>(pool + OPERAND_POOL_WORDS);
    const uint32_t offset = self.rank + self.rank / OPERAND_SECTION_WORDS * OPERAND_SKEW;
    // Not the digest itself: a row that returned its operand would then erase the digest.
    uint64_t noise = self.draw(0, self.rank);
    KEEP_ROLLED
    for (uint32_t step = 0; step < self.args.steps; step++) {
        const visit next = visits[step];
        uint64_t operands[OPERANDS];
        UNROLLED
        for (int i = 0; i < OPERANDS; i++)
            operands[i] = pool[(next.at[i] & (OPERAND_POOL_WORDS - OPERAND_SECTION_WORDS)) +
                               (next.at[i] + offset) % OPERAND_SECTION_WORDS];
        KEEP_ROLLED
        for (uint32_t repeat = 0; repeat < next.repeats; repeat++) {
            const uint64_t a = operands[0] ^ (noise & next.random_mask[0]);
            const uint64_t b = operands[1] ^ (rotate_left(noise, 21) & next.random_mask[1]);
            const uint64_t c = operands[2] ^ (rotate_left(noise, 42) & next.random_mask[2]);
            uint64_t result = 0;
            with_instruction(next.row, [&](auto row) { result = row.execute(a, b, c); });
            self.report(result);
            noise = digest_fold(noise, result + 1);
        }
    }
}

// Runs one special function, such as a reciprocal or a sine, at full rate.
// Machine code: special_functions
KERNEL(sweep) {
    with_instruction(self.args.variant & 0xffff, [&](auto instruction) {
        if constexpr (decltype(instruction)::SWEPT)
            sweep_runs<decltype(instruction)>(self);
    });
}

// Values that are the same on every lane go to a unit's scalar circuits, where it has them.
// Machine code: scalar_add, scalar_multiply, scalar_shift, scalar_logic, scalar_select
KERNEL(scalar) {
    auto x = static_cast<uint32_t>(self.args.seed), y = static_cast<uint32_t>(self.args.seed >> 32);
    KEEP_ROLLED
    for (uint32_t step = 0; step < self.args.steps; step++) {
        const uint64_t product = uint64_t{x} * (y | 1) + step;
        const auto low = static_cast<uint32_t>(product),
                   high = static_cast<uint32_t>(product >> 32);
        const uint32_t shifted = (x >> low % 32) ^ (y << high % 32);
        const uint32_t chosen = low < y ? shifted : x - y;
        const uint32_t counted = count_ones(low) + 64 * count_leading_zeros(high) + reverse_bits(x);
        x = (low ^ (high & chosen)) + 8 * counted;
        y = swap_bytes(high + chosen) * 0x9e3779b1U + shifted;
        self.report(product);
        self.report(uint64_t{x} << 32 | y);
    }
}
