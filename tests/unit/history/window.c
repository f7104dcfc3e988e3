#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>
#include <time.h>

#include "history/window.h"

// 2026-12-25 13:00 in Berlin, whose rules are spelled out so that no zone file is needed.
#define NOW (INT64_C(1798200000) * SECOND)
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

static struct window window_of(const char *since, const char *until, int64_t now) {
    struct window window;
    char error[MESSAGE_SIZE];
    if (window_parse(since, until, now, &window, error) < 0)
        fail_msg("%s", error);
    return window;
}

static void one_time_has_many_spellings(void **state) {
    (void)state;
    static const char *const an_hour_ago[] = {
        "1h",
        "3600",
        "60 min",
        "1 hour ago",
        "1798196400",
        "@1798196400",
        "@1798196400.000",
        "2026-12-25T11:00:00Z",
        "2026-12-25t11:00:00.000z",
        "2026-12-25T13:00:00+02:00",
        "2026-12-25T13:00:00 02:00",
        "2026-12-25T05:30:00-05:30",
        "2026-12-25T12:00:00",
        "2026-12-25 12:00",
        " 12:00\n",
        "12pm",
        "12:00 PM",
        "Today 12:00",
        "12:00 today",
        "11:00 UTC",
        "Dec 25 12:00:00",
        "2026-12-25 11:00 +0000",
        "-1h",
        "noon",
        "today at noon",
        "Friday 12:00",
        "2026/12/25 12:00",
        "25 Dec 2026 12:00",
        "December 25, 2026 12:00 PM",
        "13:00 CEST",
        "2026-12-25 12:00:00 CET",         // gpuvet history
        "Dec 25, 2026, 16:30:00 GMT+5:30", // the status page
        "Fri Dec 25 12:00:00 CET 2026",    // date
        "Fri Dec 25 14:00:00 +03 2026",
        "Fri, 25 Dec 2026 06:00:00 -0500", // date -R
        "Fri 2026-12-25 12:00:00 CET",     // systemd
        "2026-12-25 06:00:00-05:00",
        "2026-12-25T06:00-05:00",
        "2026-12-25 12:00:00,2024", // a Python log
    };
    for (size_t i = 0; i < ARRAY_SIZE(an_hour_ago); i++)
        assert_int_equal(window_of(an_hour_ago[i], "", NOW).since, NOW - HOUR);
    assert_int_equal(window_of("0", "", NOW).since, 0);
    assert_int_equal(window_of("", "", NOW).until, NEVER);
    assert_int_equal(window_of("@5.25", "now", NOW).since, 5250000);
}

static void two_clock_times_give_one_night(void **state) {
    (void)state;
    static const struct {
        const char *since, *until;
        int first_hour, last_hour; // from now
    } cases[] = {
        {"02:00", "04:00", -11, -9},
        {"2am", "4 am", -11, -9},
        {"22:00", "02:00", -15, -11},
        {"12:00", "14:00", -1, 1},
        {"yesterday 02:00", "04:00", -35, -33},
        {"2026-12-20 23:00", "1:00", -110, -108},
        {"22:00", "midnight", -15, -13},
        {"yesterday 22:00", "yesterday 24:00", -15, -13},
        {"24:00", "2:00", -13, -11},
        {"Thu 22:00", "Fri 02:00", -15, -11},
        {"Fri 14:00", "Sun 2pm", -167, -119},
        {"2026-10-25 02:00 CEST", "02:00 CET", -1476, -1475},
        {"48h", "14:00", -48, -23},
        {"Dec 31 13:00", "14:00", -359 * 24, -359 * 24 + 1},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct window window = window_of(cases[i].since, cases[i].until, NOW);
        assert_int_equal(window.since, NOW + cases[i].first_hour * HOUR);
        assert_int_equal(window.until, NOW + cases[i].last_hour * HOUR + SECOND - 1);
    }
    const struct window day = window_of("yesterday", "2026-12-24", NOW);
    assert_int_equal(day.since, NOW - 37 * HOUR);
    assert_int_equal(day.until, NOW - 13 * HOUR - 1);
    assert_int_equal(window_of("thursday", "", NOW).since, day.since);
    assert_int_equal(window_of("Thu 22:00", "Thu", NOW).until, day.until);
    assert_int_equal(window_of("yesterday", "midnight", NOW).until, day.until + SECOND);
    assert_int_equal(window_of("yesterday 13:00", "1pm", NOW).until, NOW + SECOND - 1);
    assert_int_equal(window_of("12:00:00", "12:00:00", NOW).until, NOW - HOUR + SECOND - 1);
}

static void until_may_name_a_date_that_is_soon_to_come(void **state) {
    (void)state;
    const int64_t new_year = NOW + 6 * DAY + 11 * HOUR;
    assert_int_equal(window_of("", "Dec 31", NOW).until, new_year - 1);
    assert_int_equal(window_of("", "Dec 31", new_year + DAY).until, new_year - 1);
    assert_int_equal(window_of("Dec 24", "Jan 2", NOW).until, new_year + 2 * DAY - 1);
    assert_int_equal(window_of("Jan 1", "Jan 2", NOW).until, new_year - 363 * DAY - 1);
    assert_int_equal(window_of("", "Jan 2", NOW).until, new_year - 363 * DAY - 1);
}

static void an_ambiguous_or_bad_time_is_refused_with_its_cause(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"30000d", "", "not a time"},
        {"--1h", "", "not a time"},
        {"02:00 CST", "", "not a time"},
        {"24:30", "", "not a time"},
        {"02:00-04:00", "", "a range"},
        {"yesterday 2:00-4:00", "", "a range"},
        {"Mon Dec 25 2026", "", "calendar"},
        {"25:00", "", "not a time"},
        {"12/24", "", "not a time"},
        {"26-12-24", "", "not a time"},
        {"2026-12-24T", "", "not a time"},
        {"02:00 04:00", "", "not a time"},
        {"", "last night", "until: "},
        {"2026-02-30", "", "calendar"},
        {"2026-10-25 02:30", "", "twice or never"},
        {"2026-03-29 02:30", "", "twice or never"},
        {"Dec 20", "Dec 10", "before the start"},
        {"1h", "2h", "before the start"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char error[MESSAGE_SIZE] = "";
        assert_true(window_parse(cases[i][0], cases[i][1], NOW, &(struct window){0}, error) < 0);
        assert_non_null(strstr(error, cases[i][2]));
    }
}

static void a_clock_time_of_the_last_day_parses_back_to_that_time(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int i = 0; i < 5000; i++) {
        const time_t then = NOW / SECOND - rand_r(&seed) % (2 * 365 * 86400);
        const int64_t now = (then + rand_r(&seed) % (22 * 3600)) * SECOND;
        const struct tm shown = *localtime(&then);
        char text[32];
        strftime(text, sizeof text, i % 2 ? "%T" : "%I:%M:%S %p", &shown);
        if (shown.tm_hour != 2)
            assert_int_equal(window_of(text, "", now).since, then * SECOND);
        strftime(text, sizeof text, i % 2 ? "%T %z" : "%T %Z", &shown);
        assert_int_equal(window_of(text, "", now).since, then * SECOND);
        strftime(text, sizeof text, "%a %b %e %T %Z %Y", &shown);
        assert_int_equal(window_of(text, "", now).since, then * SECOND);
    }
}

static void random_text_gives_a_window_or_an_error(void **state) {
    (void)state;
    static const char *const parts[] = {"",     " ",     "-",      "T",   "9999",  "0000-01-01",
                                        "Mon",  "24:00", "Feb 29", "2am", "CEST",  "9999-12-31",
                                        "noon", "02:30", "+23:59", "UTC", "today", "yesterday"};
    unsigned seed = 2;
    int windows = 0;
    for (int i = 0; i < 20000; i++) {
        char ends[2][MESSAGE_SIZE] = {""}, error[MESSAGE_SIZE] = "";
        for (int n = rand_r(&seed) % 7; n >= 0; n--)
            TEXT_APPEND(ends[n % 2], "%s ", parts[(size_t)rand_r(&seed) % ARRAY_SIZE(parts)]);
        struct window window;
        const bool read = window_parse(ends[0], ends[1], NOW, &window, error) == 0;
        assert_true(read ? window.since >= 0 && window.since <= window.until : *error != 0);
        windows += read;
    }
    assert_true(windows > 1000);
}

int main(void) {
    setenv("TZ", BERLIN, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_time_has_many_spellings),
        cmocka_unit_test(two_clock_times_give_one_night),
        cmocka_unit_test(until_may_name_a_date_that_is_soon_to_come),
        cmocka_unit_test(an_ambiguous_or_bad_time_is_refused_with_its_cause),
        cmocka_unit_test(a_clock_time_of_the_last_day_parses_back_to_that_time),
        cmocka_unit_test(random_text_gives_a_window_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
