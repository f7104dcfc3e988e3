// Fault injection for the selftest: chooses the test, unit, thread and result in which to flip a
// bit.
#pragma once

#include "probes/harness/mismatch.h"

// Adds an injected fault to one test of `plan`, on a unit that the seed picks among those seen.
// Stores that unit and lane in `report`, to compare with the evidence.
void injection_add(struct plan *plan, const struct unit_log *unit_log, struct probe_report *report);

// Whether the injected fault explains every wrong digest of the launch.
bool injection_explains(const struct fault_injection *injection, const struct mismatch *mismatch);
