#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "monitor/settings.h"

#define SECOND INT64_C(1000000)

static void spellings_give_their_value(void **state) {
    static const struct {
        const char *text;
        int64_t expected;
    } cases[] = {
        {"0", 0},
        {"30", 30 * SECOND},
        {"010", 10 * SECOND},
        {"250ms", SECOND / 4},
        {"0.1", SECOND / 10},
        {".5s", SECOND / 2},
        {"5m", 300 * SECOND},
        {" 5 MIN ", 300 * SECOND},
        {"5 minutes", 300 * SECOND},
        {"1.5h", 5400 * SECOND},
        {"1h30m", 5400 * SECOND},
        {"1d 1s", 86401 * SECOND},
        {"2 weeks", 14 * 86400 * SECOND},
        {"0.0000000001", 1},
        {"3650d", 3650 * 86400 * SECOND},
        {"3651d", -ERANGE},
        {"99999999999999999999999999", -ERANGE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (duration_parse(cases[i].text) != cases[i].expected)
            fail_msg("\"%s\" gave %" PRId64, cases[i].text, duration_parse(cases[i].text));
}

static void what_is_ambiguous_or_no_duration_is_refused(void **state) {
    static const char *const texts[] = {
        "",    " ",  "s",   "-5s", "+5s",  "1,5s", "1,000", "1e3",    "0x10",  "inf",
        "nan", "5.", "5.s", "5 5", "1h30", "5mo",  "5 y",   "30m 1h", "5s 5s", "00:05",
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        if (duration_parse(texts[i]) != -EINVAL)
            fail_msg("\"%s\" gave %" PRId64, texts[i], duration_parse(texts[i]));
}

static void any_duration_reads_back_in_any_spelling(void **state) {
    unsigned seed = 1;
    for (int trial = 0; trial < 5000; trial++) {
        const int days = rand_r(&seed) % 3000, minutes = rand_r(&seed) % 1440;
        const int milliseconds = rand_r(&seed) % 60000;
        const int64_t total = (days * INT64_C(1440) + minutes) * 60000 + milliseconds;
        const char *gap = rand_r(&seed) % 2 ? " " : "";

        char text[64];
        TEXT_FORMAT(text, "%d%sd%s%d%sMin %dms", days, gap, gap, minutes, gap, milliseconds);
        assert_int_equal(duration_parse(text), total * 1000);
        TEXT_FORMAT(text, "%" PRId64 ".%03d", total / 1000, milliseconds % 1000);
        assert_int_equal(duration_parse(text), total * 1000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_give_their_value),
        cmocka_unit_test(what_is_ambiguous_or_no_duration_is_refused),
        cmocka_unit_test(any_duration_reads_back_in_any_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
