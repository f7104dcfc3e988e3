// Text in fixed buffers. Whatever goes in, what comes out is one line of valid UTF-8, so text from
// a driver or a user can go on to JSON, a log or a terminal.
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "common/macros.h"

enum { MESSAGE_SIZE = 320 };

// Each cuts what does not fit, turns control characters into spaces and broken UTF-8 into '?'.
void text_format(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
void text_vformat(char *buffer, size_t size, const char *format, va_list values) PRINTF_LIKE(3, 0);
void text_append(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

#define TEXT_FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)
#define TEXT_APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)
#define TEXT_SET(array, text) TEXT_FORMAT(array, "%s", text)

// In a variadic function whose last named parameter is `format`: formats the arguments after it.
#define TEXT_FORMAT_VARARGS(buffer, size, format)                                                  \
    do {                                                                                           \
        va_list varargs;                                                                           \
        va_start(varargs, format);                                                                 \
        text_vformat(buffer, size, format, varargs);                                               \
        va_end(varargs);                                                                           \
    } while (0)
