// Multiply-adds of directed operands, in each rounding mode.

#include "kernels/directed.h"
#include "kernels/kernel.hpp"

namespace {

template <volume_type Type, typename Operand>
struct DirectedTable {
    template <uint32_t Pass, uint32_t Count>
    __device__ __forceinline__ static void
    multiply_add(const Operand (&a)[Count], const Operand (&b)[Count], Operand (&sums)[Count]) {
        if constexpr (Type == VOLUME_FLOAT || Type == VOLUME_DOUBLE) {
            fma_rounded<static_cast<rounding>(Pass)>(a, b, sums);
        } else {
            UNROLLED
            for (uint32_t i = 0; i < Count; i++)
                if constexpr (Type == VOLUME_HALVES)
                    sums[i] = halves_fma(a[i], b[i], sums[i]);
                else
                    sums[i] =
                        circuit_output(CIRCUIT_INTEGER, product<Pass>(a[i], b[i]) + sums[i], 64);
        }
    }

    template <bool Signed>
    __device__ static uint64_t product(uint64_t a, uint64_t b) {
        return Signed
                   ? static_cast<uint64_t>(int64_t{from_bits<int32_t>(a)} * from_bits<int32_t>(b))
                   : uint64_t{from_bits<uint32_t>(a)} * from_bits<uint32_t>(b);
    }

    // Gives `results` those of this pass and of all later ones.
    template <uint32_t Pass, uint32_t Count>
    __device__ __forceinline__ static void run_passes(const Operand (&cases)[Count][ROLES],
                                                      Operand *results) {
        Operand a[Count], b[Count], sums[Count];
        UNROLLED
        for (uint32_t i = 0; i < Count; i++) {
            const Operand(&operands)[ROLES] = cases[directed_case(Pass, i) % Count];
            a[i] = operands[ROLE_FIRST], b[i] = operands[ROLE_SECOND];
            sums[i] = operands[ROLE_ADDEND];
        }
        multiply_add<Pass>(a, b, sums);
        UNROLLED
        for (uint32_t i = 0; i < Count; i++)
            results[Pass * Count + i] = sums[i];
        if constexpr (Pass + 1 < DIRECTED_PASSES(Type))
            run_passes<Pass + 1>(cases, results);
    }

    __device__ static const Operand *column_of(const Thread &self, uint32_t step) {
        const uint32_t team = self.rank / (DIRECTED_TEAM_WARPS * warp_width());
        return reinterpret_cast<const Operand *>(self.args.inputs) +
               directed_column(Type, step, team, self.rank);
    }

    __device__ __forceinline__ static void run_case(const Operand *column, uint32_t number,
                                                    Operand *results) {
        Operand cases[1][ROLES];
        UNROLLED
        for (uint32_t role = 0; role < ROLES; role++)
            cases[0][role] = column[directed_offset(Type, number, role)];
        run_passes<0>(cases, results);
    }

    __device__ __forceinline__ static void run_column(const Operand *column, Operand *results) {
        constexpr uint32_t LENGTH = DIRECTED_PIECE(Type);
        struct alignas(DIRECTED_PIECE_BYTES) Piece {
            Operand operands[LENGTH];
        };
        Operand cases[DIRECTED_CASES][ROLES];
        UNROLLED
        for (uint32_t first = 0; first < DIRECTED_CASES * ROLES; first += LENGTH) {
            const Piece piece = *reinterpret_cast<const Piece *>(
                column + directed_offset(Type, first / ROLES, first % ROLES));
            UNROLLED
            for (uint32_t i = first; i < first + LENGTH; i++)
                cases[i / ROLES][i % ROLES] = piece.operands[i - first];
        }
        run_passes<0>(cases, results);
    }
};

template <volume_type Type, typename Operand>
__device__ __forceinline__ void report_directed(Thread &self) {
    constexpr uint32_t WORDS = DIRECTED_WORDS(Type), PASSES = DIRECTED_PASSES(Type);
    using Table = DirectedTable<Type, Operand>;
    Operand results[PASSES * DIRECTED_CASES];
    // The host cannot know a bundle that holds a NaN, so the first column is also reported singly.
    KEEP_ROLLED
    for (uint32_t i = 0; i < DIRECTED_CASES && Type != VOLUME_INTEGER; i++) {
        Table::run_case(Table::column_of(self, 0), i, results);
        UNROLLED
        for (uint32_t pass = 0; pass < PASSES; pass++)
            self.report(to_bits(results[pass]));
    }
    KEEP_ROLLED
    for (uint32_t step = 0; step < self.args.steps; step++) {
        Table::run_column(Table::column_of(self, step), results);
        self.report_bundle<PASSES * DIRECTED_CASES * WORDS>([&](uint32_t word) {
            return static_cast<uint32_t>(to_bits(results[word / WORDS]) >> word % WORDS * 32);
        });
    }
}

} // namespace

// Machine code: fma32, fma64, fma16, rounding_modes, wide_multiply, no_spills
SATURATING_KERNEL(directed_multiply_adds) {
    if (self.args.variant == VOLUME_FLOAT)
        report_directed<VOLUME_FLOAT, float>(self);
    else if (self.args.variant == VOLUME_DOUBLE)
        report_directed<VOLUME_DOUBLE, double>(self);
    else if (self.args.variant == VOLUME_HALVES)
        report_directed<VOLUME_HALVES, uint32_t>(self);
    else
        report_directed<VOLUME_INTEGER, uint64_t>(self);
}
