// Patterns and their inverses, in as many registers as a thread can have. Each pass makes its
// values from those of the last, so the compiler must hold them all at once.

#include "kernels/kernel.hpp"

// Machine code: no_spills
SATURATING_KERNEL(registers) {
    uint32_t held[HELD_REGISTERS];
    const uint64_t start = self.draw(0, self.rank);
    UNROLLED
    for (uint32_t i = 0; i < HELD_REGISTERS; i++)
        held[i] = static_cast<uint32_t>(start) * static_cast<uint32_t>(draw(0, 0, i));
    keep_in_registers(held);
    UNROLLED
    for (uint32_t i = 0; i < HELD_REGISTERS; i++)
        held[i] += static_cast<uint32_t>(start >> 32);

    KEEP_ROLLED
    for (uint32_t pass = 0; pass < self.args.steps; pass++) {
        keep_in_registers(held);
        UNROLLED
        for (uint32_t first = 0; first < HELD_REGISTERS; first += BUNDLE_GROUP)
            self.report_bundle<BUNDLE_GROUP>([&](uint32_t i) { return held[first + i]; });

        const uint64_t change = pass % 2 ? self.draw(1, pass) | 1 : ~uint64_t{0};
        UNROLLED
        for (uint32_t i = 0; i < HELD_REGISTERS; i++)
            held[i] *= static_cast<uint32_t>(change);
        keep_in_registers(held); // AMD's only multiply-add takes two registers for its result
        UNROLLED
        for (uint32_t i = 0; i < HELD_REGISTERS; i++)
            held[i] += static_cast<uint32_t>(change >> 32);
    }
}
