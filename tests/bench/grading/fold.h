// For faultsim.c: whether a fault's wrong results still show once they are folded into a bundle.
#pragma once

#include "kernels/contract.h"

struct fold_tally {
    uint64_t wrong;     // groups of results with a wrong one among them
    uint64_t cancelled; // those of them that fold to the right value all the same
};

// Folds one group of a bundle, from results of `words` words each. Those whose bit is set in
// `wrong` are XORed with their `errors` first.
static inline uint64_t fold_group(const uint64_t *results, const uint64_t *errors, uint32_t wrong,
                                  unsigned words) {
    struct bundle bundle = {0};
    for (unsigned word = 0; word < BUNDLE_GROUP; word++) {
        const unsigned i = word / words;
        const uint64_t result = results[i] ^ (wrong >> i & 1 ? errors[i] : 0);
        bundle_add(&bundle, (uint32_t)(result >> word % words * 32));
    }
    return bundle.sum;
}
