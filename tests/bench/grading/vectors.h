// The streams that faultsim.c reads. A vector is a, b and c in little-endian order, and then a byte
// with an `enum rounding`.
#pragma once

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

#include "probes/numbers.h"

static inline const struct number_format *parse_format(const char *name) {
    if (strcmp(name, "fp32") == 0)
        return &float_format;
    if (strcmp(name, "fp64") == 0)
        return &double_format;
    if (strcmp(name, "fp16") != 0)
        errx(EX_USAGE, "FORMAT must be fp32, fp64 or fp16, not '%s'", name);
    return &half_format;
}

static inline uint64_t parse_number(const char *what, const char *text, uint64_t most) {
    char *end;
    errno = 0;
    const uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || number > most)
        errx(EX_USAGE, "%s must be a whole number from 0 to %" PRIu64 ", not '%s'", what, most,
             text);
    return number;
}

static inline void write_vector(uint32_t bits, const uint64_t operands[3], enum rounding rounding) {
    for (int i = 0; i < 3; i++)
        fwrite_unlocked(&operands[i], bits / 8, 1, stdout);
    putchar_unlocked((int)rounding);
}

// The program's exit status.
static inline int finish_vectors(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EX_IOERR, "writing the vectors");
    return EXIT_SUCCESS;
}
