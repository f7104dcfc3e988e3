// Reads members of a JSON object, any of which may be absent or of another type.
#pragma once

#include "common/record.h"

// For such a member these give "", UNKNOWN, NAN, false and 0.
const char *text_at(const json_t *object, const char *key);
int64_t count_at(const json_t *object, const char *key);
double real_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);
size_t length_at(const json_t *object, const char *key);

bool text_is(const json_t *object, const char *key, const char *text);

// Loops over the array `key`, declaring `element` and its index, `element_at`.
#define EACH_IN(element, object, key)                                                              \
    for (size_t element##_at = 0, element##_once = 1; element##_once; element##_once = 0)          \
        for (json_t * (element);                                                                   \
             ((element) = json_array_get(json_object_get(object, key), element##_at));             \
             element##_at++)
