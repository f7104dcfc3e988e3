// Rechecks device memory and copies after a wrong digest. A fault in either also gives a wrong
// digest, which must not be blamed on the unit that happened to use them.
#pragma once

#include "probes/harness/mismatch.h"

// Returns whether memory or a copy explains the mismatch, and if so fills in `evidence`. Overwrites
// the scratch memory of `launch`.
bool memory_recheck(struct device *device, const struct launch *launch,
                    const struct mismatch *mismatch, struct evidence *evidence);

// Checks only the inputs of `launch`: returns true, with `evidence`, if they read back wrong.
bool memory_recheck_inputs(struct device *device, const struct launch *launch,
                           struct evidence *evidence);
