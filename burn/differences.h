// Each way in which the node is set up differently from the one whose record `--expect` names.
// None changes a verdict, but one may explain it.
#pragma once

#include "burn/baseline.h"

// A new list of remarks; see remark_add.
json_t *differences_find(const struct baseline *baseline, const struct node *node);

// Adds {"what", "message", "gpus"} to the list, or adds the GPU to an equal remark that is there.
// `id` is NULL for one about the whole node.
void remark_add(json_t *remarks, const char *id, const char *what, const char *format, ...)
    PRINTF_LIKE(4, 5);
