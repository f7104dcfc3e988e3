// platforms/matrix.hpp on the simulator. Lane l computes elements l, l + W, … of the result.
#pragma once

namespace sim {

template <typename Operand, typename Sum, typename Widen>
void matrix_product(const Operand *a, const Operand *b, Sum *d, Widen widen) {
    for (uint32_t element = current->lane; element < 16 * 16; element += warp_width()) {
        Sum sum = 0;
        for (uint32_t k = 0; k < 16; k++)
            sum += widen(a[element / 16 * 16 + k]) * widen(b[element % 16 * 16 + k]);
        auto bits = __builtin_bit_cast(uint32_t, sum + sum);
        if (fault_strikes_lane(FAULT_MATRIX_BIT))
            bits ^= 1U << hardware.gpu.fault.bit;
        d[element] = __builtin_bit_cast(Sum, bits);
    }
}

} // namespace sim

inline void matrix_product_half(const uint16_t *a, const uint16_t *b, float *d) {
    sim::matrix_product(a, b, d, sim::half_to_float);
}

inline void matrix_product_bfloat16(const uint16_t *a, const uint16_t *b, float *d) {
    sim::matrix_product(a, b, d, sim::bfloat16_to_float);
}

inline void matrix_product_int8(const int8_t *a, const int8_t *b, int32_t *d) {
    sim::matrix_product(a, b, d, [](int8_t operand) { return int32_t{operand}; });
}
