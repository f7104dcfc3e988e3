// Whatever goes into a text buffer, one line of valid UTF-8 comes out.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <jansson.h>
#include <string.h>

#include "common/text.h"

static void replaces_control_characters_and_invalid_bytes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xe2\x82\xac", "caf\xc3\xa9 \xe2\x82\xac"},
        {"a\nb\tc\x1b[31m\x7f", "a b c [31m "},
        {"\xc2\x9b"
         "2J",
         "  2J"},
        {"\xff\xc0\xaf", "???"},
        {"\xed\xa0\x80", "???"},
        {"\xf4\x90\x80\x80", "????"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char text[32];
        TEXT_SET(text, cases[i][0]);
        assert_string_equal(text, cases[i][1]);
    }
}

static void leaves_no_half_character_where_it_cuts(void **state) {
    (void)state;
    char text[4];
    TEXT_SET(text, "ab\xe2\x82\xac");
    assert_string_equal(text, "ab?");
}

static void random_bytes_become_a_json_string(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int i = 0; i < 20000; i++) {
        char bytes[12] = "", text[10];
        for (size_t at = 0; at < sizeof bytes - 1; at++)
            bytes[at] = (char)rand_r(&seed);
        TEXT_SET(text, bytes);
        json_auto_t *json = json_string(text);
        assert_non_null(json);
        assert_null(strpbrk(text, "\n\r\x1b"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replaces_control_characters_and_invalid_bytes),
        cmocka_unit_test(leaves_no_half_character_where_it_cuts),
        cmocka_unit_test(random_bytes_become_a_json_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
