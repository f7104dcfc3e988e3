// From a wrong digest to the case, and the value, that made it wrong.
#pragma once

#include "probes/harness/batch.h"

// The first thread of a launch whose digest is wrong.
struct suspect {
    uint32_t block, thread;
    uint64_t expected, actual;
    bool alone; // no other digest of the launch is wrong
};

// Unless memory or a copy is to blame, launches the trial again with the suspect's results traced.
// If the fault does not come back, the digest is the evidence. The results of `launch` are
// overwritten.
void evidence_gather(struct device *device, const struct launch *launch, uint32_t attempt,
                     const struct suspect *suspect, struct evidence *evidence);

void evidence_set_values(struct evidence *evidence, uint64_t expected, uint64_t actual);
