// Small idioms that every part of the program uses.
#pragma once

#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

// Calls `release(&variable)` when the variable leaves its scope.
#define CLEANUP(release) __attribute__((cleanup(release)))

// Defines `<release>p`, for CLEANUP on a pointer that `release` frees.
#define DEFINE_CLEANUP(type, release)                                                              \
    static inline void release##p(__typeof__(type) *pointer) {                                     \
        if (*pointer)                                                                              \
            release(*pointer);                                                                     \
    }

// Moves a pointer out of a CLEANUP variable.
#define TAKE(pointer)                                                                              \
    __extension__({                                                                                \
        __typeof__(pointer) taken = (pointer);                                                     \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}
