// Traces a wrong digest back to the case and the value that caused it.
#pragma once

#include "probes/harness/mismatch.h"

// Fills in `evidence`. Unless memory or a copy is to blame, reruns the test with the wrong thread's
// results traced. If the fault does not recur, the digest itself is the evidence. Overwrites the
// results of `launch`.
void evidence_gather(struct device *device, const struct launch *launch, uint32_t attempt,
                     const struct mismatch *mismatch, struct evidence *evidence);

// Clears the unit and the lane, for a fault that cannot be attributed to one unit.
void evidence_name_no_unit(struct evidence *evidence);
