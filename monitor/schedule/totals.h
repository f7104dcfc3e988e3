// Adds each round to its GPU's totals, and passes it to the node's observer.
#pragma once

#include "monitor/node.h"

// For `gpu->round`, once it has ended or been skipped. `strike` is NULL if it gave none.
void gpu_record_round(struct node *node, struct gpu *gpu, const struct strike *strike,
                      struct moment now);
