// Starts the daemon's modules, connects them, and runs the event loop.
#pragma once

#include "monitor/settings.h"

// Serves until SIGTERM or SIGINT. Logs its own failures.
int daemon_run(const struct settings_source *source, const struct settings *settings);
