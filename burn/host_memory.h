// How much host memory is available, which limits the burn of a GPU that has no memory of its own.
#pragma once

#include <stdint.h>

// The least of what the kernel calls available and what each of our cgroups has left; 0 if the
// kernel does not say. `root` is a prefix for /proc and /sys, for tests.
int64_t host_memory_available(const char *root);
