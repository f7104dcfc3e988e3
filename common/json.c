#include "common/json.h"

#include <math.h>
#include <string.h>

const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

int64_t count_at(const json_t *object, const char *key) {
    const json_t *count = json_object_get(object, key);
    return json_is_integer(count) ? json_integer_value(count) : UNKNOWN;
}

double real_at(const json_t *object, const char *key) {
    const json_t *real = json_object_get(object, key);
    return json_is_number(real) ? json_number_value(real) : NAN;
}

bool flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

bool text_is(const json_t *object, const char *key, const char *text) {
    return strcmp(text_at(object, key), text) == 0;
}

size_t length_at(const json_t *object, const char *key) {
    return json_array_size(json_object_get(object, key));
}
