// Finds the threads of a launch whose digests differ from the expected ones.
#pragma once

#include "probes/harness/batch.h"

// The first wrong digest of a launch, and how widespread the error is.
struct mismatch {
    uint32_t block, thread;
    uint64_t expected, actual;
    bool is_only_one;   // no other digest of the launch is wrong
    bool other_threads; // threads of other ranks are wrong too
    bool everywhere;    // no block of the launch is right
};

// Compares every thread's digest with the test's, and says whether any is wrong. The units that
// gave those are added to `units`.
bool mismatch_find(const struct device_traits *traits, const struct launch *launch,
                   struct mismatch *mismatch, struct unit_set *units);

void evidence_set_values(struct evidence *evidence, uint64_t expected, uint64_t actual);
