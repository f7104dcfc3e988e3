// Finds GPUs that are far slower than the median of their model across many nodes. A node cannot
// see that by itself when all of its GPUs are slow.
#pragma once

#include <jansson.h>

// Start with all zeros.
struct outliers {
    json_t *groups; // a number for each set of measurements that can be compared
    struct measurement *measurements;
    size_t count, capacity;
};

// `node` is the brief of `status`, and must outlive `outliers`. Returns -ENOMEM or 0.
int outliers_add_node(struct outliers *outliers, const json_t *node, const json_t *status);

// A new list, in no order, with an entry for each slow GPU that names its worst measurement.
json_t *outliers_find(struct outliers *outliers);

void outliers_release(struct outliers *outliers);
