// Spot checks for tests that units vote on. Units that all give zeros or NaNs would agree too, so
// the host recomputes a sample of their results.
#pragma once

#include "probes/harness/batch.h"

enum spot_check_result {
    SPOT_CHECKS_PASS,
    SPOT_CHECKS_WRONG_ON_ALL_UNITS,
    SPOT_CHECKS_CORRUPTED, // in memory or a copy; no unit is to blame
};

// Call this once all blocks of `launch` gave the same digests. Fills in `evidence` unless the
// checks pass.
enum spot_check_result spot_checks_verify(struct device *device, const struct launch *launch,
                                          struct evidence *evidence);
