// Every command, in the order of `gpuvet --help`. Each has its file in commands/.
#pragma once

#include "cli/options.h"

// clang-format off
#define COMMAND_LIST(X) \
    X(run) X(burn) X(list) X(selftest) X(doctor) X(fleet) \
    X(status) X(check) X(history) X(report) X(hold) X(release) X(pause) X(resume) X(clear) \
    X(fail) X(slurm) X(kubernetes)
// clang-format on

#define X(name) extern const struct command name##_command;
COMMAND_LIST(X)
#undef X

// NULL if there is none of that name.
const struct command *command_find(const char *name);

// The help for `command`, or with NULL for the whole program.
void help_print(const struct command *command);
