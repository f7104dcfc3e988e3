// The matrix units at full rate. Each row of PRODUCT_TABLE names a function
//
//   void multiply(const Factors &factors, uint32_t (&sums)[PRODUCT_WORDS])
//
// which all of a team's threads call together. It sets each sum to that of the row's `depth`
// products, of an element of the first pool and the one at the same place in a word of the second.
// Which words those are is up to the function and `pick`, and so is the lane that gets a sum.
#pragma once

#include "platforms/device.hpp"

enum : uint32_t { PRODUCT_TEAM_THREADS = 128 };

struct Factors {
    const uint64_t *first, *second; // MATRIX_POOL_WORDS each, in shared memory
    uint32_t pick;                  // 16 random bits, the same for the whole team
};

#include PLATFORM_HEADER(products.hpp)
