// Products on the matrix units.

#include "kernels/kernel.hpp"
#include "kernels/matrix.h"
#include "platforms/matrix.hpp"

template <typename Operand, typename Sum, typename Multiply>
__device__ __forceinline__ void report_products(Thread &self, Multiply multiply) {
    const auto *operands = reinterpret_cast<const Operand *>(self.args.inputs);
    Sum *sums = static_cast<Sum *>(dynamic_shared()) + self.rank / warp_width() * MATRIX_ELEMENTS;
    KEEP_ROLLED
    for (uint32_t i = 0; i < MATRIX_PRODUCTS; i++, operands += 2 * MATRIX_ELEMENTS) {
        multiply(operands, operands + MATRIX_ELEMENTS, sums);
        warp_sync();
        // Adding zero turns -0 into +0, since vendors do not specify the sign of a zero sum.
        for (uint32_t at = self.rank % warp_width(); at < MATRIX_ELEMENTS; at += warp_width())
            self.report(to_bits(sums[at] + Sum{0}));
        warp_sync();
    }
}

// Machine code: matrix_half, matrix_bfloat16, matrix_int8
KERNEL(matrix) {
    if (self.args.variant == MATRIX_HALF)
        report_products<uint16_t, float>(self, [](auto... m) { matrix_product_half(m...); });
    else if (self.args.variant == MATRIX_BFLOAT16)
        report_products<uint16_t, float>(self, [](auto... m) { matrix_product_bfloat16(m...); });
    else
        report_products<int8_t, int32_t>(self, [](auto... m) { matrix_product_int8(m...); });
}
