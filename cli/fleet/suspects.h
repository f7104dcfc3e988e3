// Picks, from a node's history of one job or one period, the GPUs that may have done harm.
#pragma once

#include <jansson.h>

// Appends to `suspects` an entry for each such GPU of the brief `node`, with the strongest sign
// against it.
void suspects_add_node(json_t *suspects, const json_t *node, const json_t *history);

// Negative if `one` is the likelier: it has the stronger sign or, of equal ones, the earlier.
int suspects_compare(const json_t *one, const json_t *other);
