// From a wrong digest to the case, and the value, that made it wrong.
#pragma once

#include "probes/harness/mismatch.h"

// Unless memory or a copy is to blame, launches the trial again with the suspect's results traced.
// If the fault does not come back, the digest is the evidence. Overwrites the results of `launch`.
void evidence_gather(struct device *device, const struct launch *launch, uint32_t attempt,
                     const struct mismatch *mismatch, struct evidence *evidence);

// For a fault that cannot be laid at any unit's door.
void evidence_name_no_unit(struct evidence *evidence);
