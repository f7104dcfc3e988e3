// How fast a GPU was in a burn, and whether that is slower than others of its model.
#pragma once

#include "common/gpu.h"

struct throughput {
    struct gpu_identity identity;
    struct readings readings;
    double cycles;
    json_t *rates; // by name
};

// Whether `throughput` is far below the median of its model in `others`, which may include it. If
// so, `message` says how, and refers to the others as `whose`.
bool throughput_is_slow(const struct throughput *throughput, const struct throughput *others,
                        int32_t count, const char *whose, char message[MESSAGE_SIZE]);
