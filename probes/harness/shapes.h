// The block and grid shapes in which the launch, tile and barrier probes run.
#pragma once

#include "probes/harness/plan.h"

// Adds `test` in each of the level's shapes, with `bytes_per_thread` of shared memory and scratch.
void plan_add_shapes(struct plan *plan, struct kernel_test test, uint32_t bytes_per_thread);

// Adds `test` in each block shape of the full level, each in a grid shape that the seed picks.
void plan_add_combinations(struct plan *plan, struct kernel_test test);
