// The block and grid shapes in which the tile and barrier probes run.
#pragma once

#include "probes/harness/trial.h"

// Adds `trial` in each shape of the plan's level, with `bytes_per_thread` of shared memory and as
// much scratch.
void plan_add_shapes(struct plan *plan, struct trial trial, uint32_t bytes_per_thread);
