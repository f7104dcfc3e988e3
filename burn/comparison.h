// The comparisons at the end of a burn, among the node's own GPUs and links and with the baseline.
#pragma once

#include "burn/state.h"

// Fails the GPUs blamed for bad links, marks slow GPUs and links, and notes any GPU or link that
// the baseline has and the node lacks.
void burn_compare_results(struct burn *burn, struct moment now);
