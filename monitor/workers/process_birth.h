// Recognising a process that is not our child: a worker that an earlier daemon left behind.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// When a process began, in the kernel's ticks, which tells it from a later one with its id.
// UNKNOWN if it is gone.
int64_t process_start_time(int32_t pid);
bool process_is_alive(int32_t pid, int64_t start_time);
