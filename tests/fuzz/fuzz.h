// What the fuzz targets share. Beside surviving the sanitizers, each asserts what its parser
// promises.
#pragma once

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "common/record.h"
#include "common/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The input up to its first NUL, to be freed.
static inline char *fuzz_text(const uint8_t *data, size_t size) {
    return strndup((const char *)data, size);
}

// Text that goes on to JSON, a log or a terminal must be one line of UTF-8.
static inline void assert_clean(const char *text) {
    json_auto_t *string = json_string(text);
    assert(string && !strpbrk(text, "\n\r\033"));
}

static inline void assert_explained(int result, const char *error) {
    assert(result == 0 || *error);
    assert_clean(error);
}

// What was taken in must come back the same from its own JSON.
static inline void assert_round_trip(const struct record *record, const void *value) {
    json_auto_t *json = record_to_json(record, value);
    CLEANUP(freep) void *copy = malloc(record->size);
    const int result = record_from_json(record, json, copy);
    json_auto_t *again = record_to_json(record, copy);
    assert(result == 0 && json_equal(json, again));
}
