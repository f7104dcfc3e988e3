// Converts between an enum's values and their names in JSON, settings and messages.
#pragma once

#include "common/macros.h"

struct names {
    const char *const *words; // indexed by value
    int count;
};

#define DEFINE_NAMES(name, ...)                                                                    \
    static const char *const name##_words[] = {__VA_ARGS__};                                       \
    const struct names name = {name##_words, (int)ARRAY_SIZE(name##_words)}

const char *name_of(const struct names *names, int value);

// The value that `word` names, or -1.
int name_find(const struct names *names, const char *word);
