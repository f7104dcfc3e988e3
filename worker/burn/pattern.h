// Writes and checks test patterns in regions of device memory. Both only queue their kernels.
#pragma once

#include "kernels/sweep.h"
#include "probes/harness/device.h"

#define TILE_BYTES ((size_t)SWEEP_TILE_WORDS * sizeof(uint64_t))

// A whole number of tiles, at most SWEEP_MOST_TILES.
struct memory_region {
    char *start;
    size_t bytes;
};

enum order { ORDER_ASCENDING, ORDER_DESCENDING, ORDER_SCATTERED, ORDER_COUNT };

struct pattern {
    const char *name;
    struct sweep_pattern words;
    enum order order;
};

// The `number`th of a sequence that goes through every kind of pattern in every order.
struct pattern pattern_choose(uint64_t seed, uint32_t number);
// A pattern in which every word is different.
struct pattern pattern_unique_words(uint64_t seed);

struct checker {
    struct device *device;
    struct sweep_outcome *outcome; // on the GPU
    uint32_t tiles;                // that have been queued so far
};

// Loads the kernels, so that no timing includes that.
bool pattern_load(struct device *device);

// `outcome` is device memory that is not under test.
bool checker_begin(struct checker *checker, struct device *device, void *outcome);

// `first_index` is that of the region's first word in the pattern.
bool pattern_write(struct device *device, struct memory_region region,
                   const struct pattern *pattern, uint64_t first_index);
bool pattern_check(struct checker *checker, struct memory_region region,
                   const struct pattern *pattern, uint64_t first_index);

// Call after the queued checks have run. Returns whether they found an error. If so, `evidence` has
// `what` and the byte's address, also as an offset from `origin`.
bool checker_found_wrong(const struct checker *checker, const char *what, const void *origin,
                         struct evidence *evidence);

void pattern_describe_cell(const char *what, const void *origin, const struct sweep_outcome *cell,
                           struct evidence *evidence);
