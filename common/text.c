#include "common/text.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8;

static void load_utf8(void) {
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

// Replaces an invalid byte with '?' and a control character with spaces. Returns the bytes handled.
static size_t sanitise_character(char *text) {
    static once_flag loaded = ONCE_FLAG_INIT;
    call_once(&loaded, load_utf8);

    const locale_t before = uselocale(utf8);
    wchar_t character = 0;
    size_t length = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){0});
    if (length > 4 || character > 0x10ffff) {
        *text = '?';
        length = 1;
    } else if (iswcntrl((wint_t)character)) {
        memset(text, ' ', length);
    }
    uselocale(before);
    return length;
}

void text_vformat(char *buffer, size_t size, const char *format, va_list values) {
    if (vsnprintf(buffer, size, format, values) < 0)
        buffer[0] = '\0';
    for (char *text = buffer; *text;)
        text += *text >= ' ' && *text <= '~' ? 1 : sanitise_character(text);
}

void text_format(char *buffer, size_t size, const char *format, ...) {
    TEXT_FORMAT_VARARGS(buffer, size, format);
}

void text_append(char *buffer, size_t size, const char *format, ...) {
    const size_t used = strlen(buffer);
    TEXT_FORMAT_VARARGS(buffer + used, size - used, format);
}
