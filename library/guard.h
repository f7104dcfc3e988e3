// Runs the harness on a thread whose state belongs to the job.
#pragma once

#include <stdbool.h>

// Calls `work(argument)` in the default floating-point mode, since references that flushed
// subnormals would fail a healthy GPU. The thread's own mode and flags are restored afterwards.
// Returns false if the host ran out of memory, which abandons the work and may leak a little.
bool run_guarded(void (*work)(void *), void *argument);
