// Inspecting and probing from this process, with a line of progress on a terminal.
#pragma once

#include "cli/options.h"
#include "monitor/oneshot.h"

// Sets `status` and returns 0, or logs the failure and returns its exit status.
int local_run(const struct options *options, const struct settings *settings,
              enum oneshot_task task, json_t **status);

// Logs a failure of oneshot_run, and returns its exit status.
int local_fail(int result, const char *error);
