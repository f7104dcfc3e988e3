// Reports the `variant` words that the host sent.

#include "kernels/kernel.hpp"

KERNEL(arrival) {
    for (uint32_t word = self.rank; word < self.args.variant; word += self.block_size)
        self.report(self.args.inputs[word]);
}
