#include "common/names.h"

#include <assert.h>
#include <string.h>

const char *name_of(const struct names *names, int value) {
    assert(value >= 0 && value < names->count);
    return names->words[value];
}

int name_find(const struct names *names, const char *word) {
    for (int value = 0; value < names->count; value++)
        if (strcmp(names->words[value], word) == 0)
            return value;
    return -1;
}
