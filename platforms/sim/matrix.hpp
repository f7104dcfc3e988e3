// platforms/matrix.hpp on the simulator. As on real hardware, no lane may count on which elements
// of the result it stores. A fault of lane l is in elements l, l + W, and so on.
#pragma once

namespace sim {

template <typename Operand, typename Sum, typename Widen>
void matrix_product(const Operand *a, const Operand *b, Sum *d, Widen widen) {
    const uint32_t first = warp_width() - 1 - current->lane;
    const bool faulty = first == static_cast<uint32_t>(hardware.gpu.fault.lane);
    for (uint32_t element = first; element < 16 * 16; element += warp_width()) {
        Sum sum = 0;
        for (uint32_t k = 0; k < 16; k++)
            sum += widen(a[element / 16 * 16 + k]) * widen(b[element % 16 * 16 + k]);
        auto bits = __builtin_bit_cast(uint32_t, sum + sum);
        if (faulty && fault_fires_on_unit(FAULT_MATRIX_BIT, current->block->unit))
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
