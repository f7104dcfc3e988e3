// platforms/products.hpp on the simulator: each sum is that of one word of each pool.
#pragma once

namespace sim {

template <typename Sum, unsigned BITS, typename Widen>
void products(const Factors &factors, uint32_t (&sums)[PRODUCT_WORDS], Widen widen) {
    constexpr unsigned DEPTH = 64 / BITS, SIDE = 8;
    Sum elements[2][SIDE][DEPTH];
    for (unsigned i = 0; i < SIDE; i++) {
        const uint32_t at = current->lane + 13 * i;
        const uint64_t words[] = {factors.first[(at + factors.pick) % MATRIX_POOL_WORDS],
                                  factors.second[(at + (factors.pick >> 8)) % MATRIX_POOL_WORDS]};
        for (unsigned k = 0; k < 2 * DEPTH; k++)
            elements[k % 2][i][k / 2] = widen(words[k % 2] >> k / 2 * BITS & ((1U << BITS) - 1));
    }
    for (unsigned i = 0; i < PRODUCT_WORDS; i++) {
        Sum sum = 0;
        for (unsigned k = 0; k < DEPTH; k++)
            sum += elements[0][i / SIDE][k] * elements[1][i % SIDE][k];
        sums[i] = __builtin_bit_cast(uint32_t, sum);
        if (fault_fires_on_lane(FAULT_MATRIX_BIT))
            sums[i] ^= 1U << hardware.gpu.fault.bit;
    }
}

template <const ShortReal &Format>
void real_products(const Factors &factors, uint32_t (&sums)[PRODUCT_WORDS]) {
    products<float, 1 + Format.exponent_bits + Format.fraction_bits>(
        factors, sums, [](uint64_t bits) {
            return static_cast<float>(widen(Format, static_cast<uint32_t>(bits)));
        });
}

inline void integer_products(const Factors &factors, uint32_t (&sums)[PRODUCT_WORDS]) {
    products<int32_t, 8>(factors, sums,
                         [](uint64_t bits) { return static_cast<int32_t>(bits ^ 0x80) - 0x80; });
}

} // namespace sim
