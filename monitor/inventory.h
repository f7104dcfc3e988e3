// Which GPUs a node has. A GPU's record follows its card across slots and partition modes.
#pragma once

#include "monitor/node.h"
#include "monitor/survey.h"

// Brings the GPUs of the survey's platform up to date with it.
void inventory_take_survey(struct node *node, const struct survey *survey, struct moment now);

// How long a whole driver may be away before its GPUs are missing.
int64_t driver_grace(const struct node *node);
