// Units that compute nothing, or only NaNs, agree too. So the host checks some of their results.
#pragma once

#include "probes/harness/batch.h"

enum spot_check_result {
    SPOT_CHECKS_PASS,
    SPOT_CHECKS_WRONG_ON_ALL_UNITS,
    SPOT_CHECKS_CORRUPTED, // or in a copy; no unit is to blame
};

// For a launch whose blocks all gave the same digests. Fills in `evidence` unless the anchors hold.
enum spot_check_result spot_checks_verify(struct device *device, const struct launch *launch,
                                          struct evidence *evidence);
