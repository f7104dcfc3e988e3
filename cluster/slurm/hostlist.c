#include "cluster/slurm/hostlist.h"

#include <stdio.h>
#include <string.h>

#include "monitor/settings/words.h"

#define SEPARATORS ", "

enum { MAX_DIGITS = 9 };

struct expansion {
    char name[HOSTLIST_NAME_SIZE];
    long count;
    hostlist_visitor *visit;
    void *context;
};

struct range {
    long first, last;
    int width; // numbers are padded with zeros to the width of the first
};

static bool read_number(const char **text, long *number) {
    const size_t digits = strspn(*text, DIGITS);
    *number = strtol(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits <= MAX_DIGITS;
}

// Reads "7" or "01-16", and stops at the comma or bracket after it.
static bool read_range(const char **text, struct range *range) {
    range->width = (int)strspn(*text, DIGITS);
    if (!read_number(text, &range->first))
        return false;
    range->last = range->first;
    if (**text == '-' && (++*text, !read_number(text, &range->last)))
        return false;
    return range->first <= range->last && (**text == ',' || **text == ']');
}

// The name has `used` bytes so far, and `rest` is what follows in the list. Each pair of brackets
// adds to the name, whose size therefore limits the depth.
// NOLINTNEXTLINE(misc-no-recursion)
static bool expand_rest(struct expansion *expansion, size_t used, const char *rest) {
    const size_t plain = strcspn(rest, SEPARATORS "[]");
    if (used + plain + MAX_DIGITS >= sizeof expansion->name || rest[plain] == ']')
        return false;
    memcpy(expansion->name + used, rest, plain);
    used += plain;
    rest += plain;
    if (*rest != '[') {
        expansion->name[used] = '\0';
        expansion->visit(expansion->name, expansion->context);
        return ++expansion->count <= MAX_HOSTLIST_NAMES;
    }

    const char *closing = strchr(rest, ']');
    while (rest != closing) {
        struct range range;
        rest++;
        if (!closing || !read_range(&rest, &range) ||
            range.last - range.first >= MAX_HOSTLIST_NAMES)
            return false;
        for (long number = range.first; number <= range.last; number++) {
            const int digits =
                snprintf(expansion->name + used, MAX_DIGITS + 1, "%0*ld", range.width, number);
            if (!expand_rest(expansion, used + (size_t)digits, closing + 1))
                return false;
        }
    }
    return true;
}

bool hostlist_expand(const char *list, hostlist_visitor *visit, void *context) {
    struct expansion expansion = {.visit = visit, .context = context};
    while (*(list += strspn(list, SEPARATORS))) {
        if (!expand_rest(&expansion, 0, list))
            return false;
        while (*(list += strcspn(list, SEPARATORS "[")) == '[')
            list += strcspn(list, "]");
    }
    return true;
}
