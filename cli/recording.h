// `--record`: reports the failures that `run` or `burn` found to the daemon.
#pragma once

#include "cli/options.h"

// Sends each probe's failure in a status document, and warns of any that cannot be sent.
void record_failures(const struct options *options, const struct settings *settings,
                     const json_t *status);
