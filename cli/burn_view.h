// What a burn found, on one screen.
#pragma once

#include <jansson.h>

// `expected` is the file of --expect, or NULL.
void view_burn(const json_t *status, const char *expected);

// One GPU's burn and its bad links, as fields of the vendor's report.
void view_burn_of_gpu(const json_t *status, const json_t *gpu);
