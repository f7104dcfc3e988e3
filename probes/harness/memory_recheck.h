// A unit's inputs, scratch and digests lie in device memory and cross the bus. A fault of either
// gives a wrong digest too, and must not be laid at the door of the unit that happened to use them.
#pragma once

#include "probes/harness/mismatch.h"

// Whether memory or a copy explains the suspect's digest. If so, `evidence` says how. The scratch
// memory of `launch` is overwritten.
bool memory_recheck(struct device *device, const struct launch *launch,
                    const struct mismatch *mismatch, struct evidence *evidence);

// Whether the inputs of `launch` read back wrong, which is one of those explanations.
bool memory_recheck_inputs(struct device *device, const struct launch *launch,
                           struct evidence *evidence);
