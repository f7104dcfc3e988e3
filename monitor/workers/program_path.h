// Finds the programs and modules that are installed beside this one.
#pragma once

#include <limits.h>

// Where the worker program `name` should be, relative to this program. Returns -ENOENT, with
// `path` filled, if it was left out of the build.
int worker_program_path(const char *name, char path[PATH_MAX]);
