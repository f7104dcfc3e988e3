// Helpers for building JSON in one expression. A NULL argument, which means that memory ran out,
// gives a NULL result.
#pragma once

#include <jansson.h>
#include <stdint.h>

// For json_pack's "s?", which turns NULL into null.
static inline const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

static inline json_t *count_to_json(int64_t count) {
    return count < 0 ? json_null() : json_integer(count);
}

// Takes both references, and gives `object` with the members of `more`.
static inline json_t *json_merged(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

// Takes both references, and gives `list` with `element` at its end.
static inline json_t *json_appended(json_t *list, json_t *element) {
    if (json_array_append_new(list, element) == 0)
        return list;
    json_decref(list);
    return NULL;
}
