// The part of the arithmetic_volume probe that multiplies and adds directed operands.
#pragma once

#include "probes/harness/plan.h"

// Adds a test for each volume_type.
void plan_directed_multiply_adds(struct plan *plan);
