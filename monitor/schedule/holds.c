#include "monitor/schedule/holds.h"

#include <string.h>

static int32_t find_owner(const struct holds *holds, const char *owner) {
    int32_t at = 0;
    while (at < holds->count && strcmp(holds->list[at].owner, owner) != 0)
        at++;
    return at;
}

bool holds_have(const struct holds *holds, const char *owner) {
    return find_owner(holds, owner) < holds->count;
}

bool holds_add(struct holds *holds, const char *owner, int64_t since) {
    if (holds_have(holds, owner) || holds->count == MAX_HOLDS)
        return holds_have(holds, owner);
    struct hold *hold = &holds->list[holds->count++];
    hold->since = since;
    TEXT_SET(hold->owner, owner);
    return true;
}

void holds_add_all(struct holds *holds, const struct holds *more) {
    for (int32_t i = 0; i < more->count; i++)
        holds_add(holds, more->list[i].owner, more->list[i].since);
}

void holds_remove(struct holds *holds, const char *owner) {
    const int32_t at = find_owner(holds, owner);
    if (at == holds->count)
        return;
    holds->count--;
    memmove(&holds->list[at], &holds->list[at + 1],
            (size_t)(holds->count - at) * sizeof *holds->list);
}
