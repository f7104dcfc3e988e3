// What the launch probe and its kernel of several arguments agree on.
#pragma once

#ifndef __HIPCC_RTC__
#include <stdint.h>
#endif

struct three_bytes {
    uint8_t bytes[3];
};

// The results are one word from the no_argument kernel, then one for each argument of
// several_arguments.
enum { ARGUMENT_VALUES = 7, ARGUMENT_RESULTS = 1 + ARGUMENT_VALUES };
