// The selftest's wrong bit: in which trial, and on which unit, thread and result.
#pragma once

#include "probes/harness/mismatch.h"

// Gives one trial of the plan its plant, as the seed picks among the units seen. `report` is told
// what the evidence must then name.
void injection_add(struct plan *plan, const struct unit_log *unit_log, struct probe_report *report);

// Whether the plant accounts for all that is wrong with a launch.
bool injection_explains(const struct fault_injection *injection, const struct mismatch *mismatch);
