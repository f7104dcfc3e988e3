// Chains of `variant` steps, each of which depends on the one before and reports every result.

#include "kernels/kernel.hpp"

namespace {

template <typename Word>
__device__ __forceinline__ void integer_chain(Thread &self, uint32_t stream) {
    constexpr Word BITS = 8 * sizeof(Word);
    auto x = static_cast<Word>(self.draw(stream, self.rank));
    auto y = static_cast<Word>(self.draw(stream + 1, self.rank));
    KEEP_ROLLED
    for (uint32_t step = 0; step < self.args.variant; step++) {
        const Word product = x * (y | 1);
        const Word sum = product + y + step;
        const Word shifted = (sum >> product % BITS) ^ (product << y % BITS);
        y = sum - shifted;
        x = (shifted & y) | (product & ~y);
        self.report(product);
        self.report(sum);
        self.report(shifted);
        self.report(y);
    }
}

// Exponents stay within SPAN of 1's, so that no result is infinite or subnormal.
template <typename Real, typename Bits, int FRACTION, int SPAN>
struct Floats {
    static constexpr Bits ONE = (Bits{1} << (8 * sizeof(Bits) - FRACTION - 2)) - 1;
    static constexpr Bits EXPONENT = (2 * ONE + 1) << FRACTION;

    __device__ static Real with_exponent(uint64_t bits, Bits exponent) {
        return from_bits<Real>((static_cast<Bits>(bits) & ~EXPONENT) | exponent << FRACTION);
    }

    template <typename Fuse>
    __device__ __forceinline__ static void chain(Thread &self, uint32_t stream, Fuse fuse) {
        uint64_t last = 0;
        KEEP_ROLLED
        for (uint32_t step = 0; step < self.args.variant; step++) {
            const uint64_t fresh =
                draw(self.args.seed + last, stream, step * MAX_BLOCK_THREADS + self.rank);
            const Bits first = ONE - SPAN + static_cast<Bits>(fresh >> 8) % (2 * SPAN);
            const Bits second = ONE - SPAN + static_cast<Bits>(fresh >> 20) % (2 * SPAN);
            // Keep the addend's exponent near the product's, so that both affect the sum, and vary
            // the alignment shift.
            const Bits third = first + second - ONE - 8 + static_cast<Bits>(fresh >> 36) % 16;
            const Real a = with_exponent(fresh, first);
            const Real b = with_exponent(fresh * 0x9e3779b97f4a7c15U, second);
            const Real c = with_exponent(fresh >> 32 | fresh << 32, third);

            const Real product = a * b, sum = product + c, fused = fuse(a, b, c);
            self.report(to_bits(product));
            self.report(to_bits(sum));
            self.report(to_bits(fused));
            last = to_bits(sum) + to_bits(fused);
        }
    }
};

} // namespace

// Machine code: fma32, fma64
KERNEL(arithmetic) {
    integer_chain<uint32_t>(self, 0);
    integer_chain<uint64_t>(self, 2);
    Floats<float, uint32_t, 23, 32>::chain(
        self, 4, [](float a, float b, float c) { return __fmaf_rn(a, b, c); });
    Floats<double, uint64_t, 52, 256>::chain(
        self, 5, [](double a, double b, double c) { return __fma_rn(a, b, c); });
}
