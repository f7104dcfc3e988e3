// Recognising a process that is not our child: a worker that an earlier daemon left behind.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// When a process started, in the kernel's ticks; UNKNOWN if it is gone. This distinguishes it from
// a later process with the same id.
int64_t process_start_time(int32_t pid);
bool process_is_alive(int32_t pid, int64_t start_time);
