// Forks and executes a child, in a process group of its own and with none of our other files.
#pragma once

#include <stdint.h>

struct program {
    const char *path;
    const char *argument; // its only one, or NULL
    const char *input;    // for its standard input, or NULL
    int64_t timeout;      // for its first message
};

// `output` and `errors` become its standard output and error. Returns its process id, or a negative
// errno. The child is killed if this process dies.
int32_t program_spawn(const struct program *program, int output, int errors);
