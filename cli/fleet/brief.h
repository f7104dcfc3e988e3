// Reduces a status document to what `gpuvet fleet` keeps of it, so that thousands fit in memory.
#pragma once

#include <jansson.h>

// A new entry for `nodes`. Its `gpus` are in the same order as those of `status`.
json_t *brief_of_node(const char *source, const json_t *status);

// A new object that says which GPU of which node is meant. `gpu` may be NULL.
json_t *brief_name_gpu(const json_t *node, const json_t *gpu);

// A new string of limited length on one line, or null if `text` is empty.
json_t *brief_text(const char *text);
