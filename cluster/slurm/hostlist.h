// Expands Slurm's lists of names, such as "gpu[01-03,7]x,login". They name device files too.
#pragma once

#include <stdbool.h>

enum { HOSTLIST_NAME_SIZE = 256, MAX_HOSTLIST_NAMES = 1000000 };

typedef void hostlist_visitor(const char *name, void *context);

// Calls `visit` with each name, in order. Returns false if the list is malformed or too long.
bool hostlist_expand(const char *list, hostlist_visitor *visit, void *context);
