// Matrix products at full rate, by the row of the platform's table that the low 16 bits of
// `variant` name.

#include "kernels/kernel.hpp"
#include "kernels/matrix_volume.h"
#include "platforms/products.hpp"

namespace {

__device__ inline void fill_pools(const Thread &self, uint32_t number, const matrix_phase &phase) {
    auto *pools = static_cast<uint64_t *>(dynamic_shared());
    const auto *tables = reinterpret_cast<const matrix_table *>(self.args.inputs);
    __syncthreads();
    KEEP_ROLLED
    for (uint32_t word = self.rank; word < MATRIX_POOL_WORDS; word += SATURATING_THREADS) {
        const uint64_t bits = self.draw(2 * number, word);
        uint64_t first = (bits & phase.keep[0]) | phase.set[0];
        uint64_t second = (digest_fold(bits, word) & phase.keep[1]) | phase.set[1];
        if (phase.density) {
            const matrix_table &table = tables[(number - 1) % MATRIX_TABLES];
            first = bits >> 48 < phase.density ? table.words[0][bits % MATRIX_TABLE_WORDS] : 0;
            second = table.words[1][(bits >> 16) % MATRIX_TABLE_WORDS];
        }
        pools[word] = first;
        pools[MATRIX_POOL_WORDS + word] = second;
    }
    publish_to_engines();
    __syncthreads();
}

template <typename Multiply>
__device__ __forceinline__ void report_phases(Thread &self, Multiply multiply) {
    const auto *phases = reinterpret_cast<const matrix_phase *>(
        reinterpret_cast<const matrix_table *>(self.args.inputs) + MATRIX_TABLES);
    const auto *pools = static_cast<const uint64_t *>(dynamic_shared());
    const uint32_t team = same_on_all_lanes(self.rank / PRODUCT_TEAM_THREADS);
    uint32_t sums[PRODUCT_WORDS] = {};
    KEEP_ROLLED
    for (uint32_t number = 0; number < self.args.steps; number++) {
        const matrix_phase phase = phases[number];
        fill_pools(self, number, phase);
        auto pick = static_cast<uint32_t>(self.draw(2 * number + 1, team));
        KEEP_ROLLED
        for (uint32_t step = 0; step < (phase.steps & MOST_PHASE_STEPS); step++) {
            pick = pick * 0x2c9277b5U + 0xac564b05U;
            multiply(Factors{pools, pools + MATRIX_POOL_WORDS, pick >> 16}, sums);
            self.report_bundle<PRODUCT_WORDS>([&](uint32_t i) { return sums[i]; });
        }
    }
}

} // namespace

// Machine code: product_table, no_spills
SATURATING_KERNEL(matrix_volume) {
    [[maybe_unused]] uint32_t row = 0;
#define PRODUCT(needs, name, rate, operand, sum, depth, quick_steps, full_steps, code, ...)        \
    IF_##needs(if ((self.args.variant & 0xffff) == row) return report_phases(                      \
                   self, [](const Factors &factors, uint32_t(&sums)[PRODUCT_WORDS]) {              \
                       __VA_ARGS__(factors, sums);                                                 \
                   });) row++;
#include PRODUCT_TABLE
}
