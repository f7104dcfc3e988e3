#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "monitor/settings.h"
#include "monitor/settings/file.h"

#define SECOND INT64_C(1000000)
#define PICK(seed, ...) pick(seed, (const char *[]){__VA_ARGS__, NULL})

static struct settings settings;
static char error[SETTINGS_ERROR_SIZE];

static int parse(const char *text) {
    assert_int_equal(
        settings_load(&(struct settings_source){.file = "/dev/null"}, &settings, error), 0);
    CLEANUP(freep) char *copy = strdup(text);
    return settings_file_parse("/etc/site/a.conf", copy, strlen(text), &settings, error);
}

static void expect_error(const char *text, const char *expected) {
    if (parse(text) == 0)
        fail_msg("%s\nwas taken", text);
    if (!strstr(error, expected))
        fail_msg("%s\nshould give \"%s\", not \"%s\"", text, expected, error);
}

static void the_defaults_are_the_released_ones(void **state) {
    assert_int_equal(parse(""), 0);
    assert_string_equal(settings.listen, "127.0.0.1:10180");
    assert_string_equal(settings.socket, "/run/gpuvet/gpuvet.sock");
    assert_string_equal(settings.state_dir, "/var/lib/gpuvet");
    assert_string_equal(settings.sysfs, "/sys");
    assert_string_not_equal(settings.node_name, "");
    assert_true(settings.platforms[PLATFORM_AMD] && settings.platforms[PLATFORM_NVIDIA]);
    assert_false(settings.platforms[PLATFORM_SIM]);
    assert_int_equal(settings.when_busy, WHEN_BUSY_SKIP);
    assert_int_equal(settings.history, 30 * 86400 * SECOND);
    assert_int_equal(settings.driver_grace, 120 * SECOND);
    assert_int_equal(settings.interval, 300 * SECOND);
    assert_int_equal(settings.full_interval, 86400 * SECOND);
    assert_int_equal(settings.max_age, 7 * 86400 * SECOND);
    assert_int_equal(settings.timeout, 5 * SECOND);
    assert_int_equal(settings.start_timeout, 60 * SECOND);
}

static const char *pick(unsigned *seed, const char *const *choices) {
    int count = 1;
    while (choices[count])
        count++;
    return choices[rand_r(seed) % count];
}

static void put_in_any_case(FILE *file, const char *word, unsigned *seed) {
    const bool capitals = rand_r(seed) % 3 == 0;
    for (; *word; word++)
        fputc(capitals ? toupper(*word) : *word, file);
}

static void put_sloppily(FILE *file, const char *const entry[3], const char *newline,
                         unsigned *seed) {
    fprintf(file, "%s[%s", PICK(seed, "", "  "), PICK(seed, "", " "));
    put_in_any_case(file, entry[0], seed);
    fprintf(file, "]%s%s", PICK(seed, "", " ", " # it's here"), newline);
    fprintf(file, "%s%s", PICK(seed, "", "; a = \"b", "\t# [c]"), newline);
    fputs(PICK(seed, "", "    ", "\t", "\u00a0"), file);
    put_in_any_case(file, entry[1], seed);

    const char *quote = PICK(seed, "", "\"", "'");
    fprintf(file, "%s%s%s%s", PICK(seed, "=", " = ", "\t=\t", ": "), quote, entry[2], quote);
    fprintf(file, "%s%s", PICK(seed, "", "  ", " # Bob's \"note\"", "\t; x = 1"), newline);
}

static void any_way_of_typing_a_file_gives_the_same_settings(void **state) {
    static const char *const entries[][3] = {
        {"daemon", "listen", "[::1]:80"},           {"daemon", "state_dir", "/srv/gpu vet#2"},
        {"gpus", "exclude", "C1:00.0, GPU-5f3a"},   {"gpus", "when_busy", "Share"},
        {"probes", "disable", "shuffle Grid-Sync"}, {"probes", "full_interval", "5 min"},
    };
    unsigned seed = 3;
    for (int trial = 0; trial < 1000; trial++) {
        CLEANUP(freep) char *text = NULL;
        size_t size = 0;
        FILE *file = open_memstream(&text, &size);
        fputs(PICK(&seed, "", "\ufeff"), file);
        const char *newline = PICK(&seed, "\n", "\r\n", "\r");
        const size_t first = (size_t)rand_r(&seed);
        for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
            put_sloppily(file, entries[(first + i) % ARRAY_SIZE(entries)], newline, &seed);
        fclose(file);

        if (parse(text) < 0)
            fail_msg("%s\n%s", error, text);
        assert_string_equal(settings.listen, "[::1]:80");
        assert_string_equal(settings.state_dir, "/srv/gpu vet#2");
        assert_int_equal(settings.exclude.count, 2);
        assert_string_equal(settings.exclude.names[0], "0000:c1:00.0");
        assert_string_equal(settings.exclude.names[1], "GPU-5f3a");
        assert_int_equal(settings.when_busy, WHEN_BUSY_SHARE);
        assert_int_equal(settings.disable, PROBE_BIT(PROBE_shuffle) | PROBE_BIT(PROBE_grid_sync));
        assert_int_equal(settings.full_interval, 300 * SECOND);
    }
}

static void long_lines_and_lists_are_read_whole(void **state) {
    static const char *const separators[] = {", ",       ",\n",        "\n    ",
                                             ", \\\n  ", " # x\n\n\t", "\nexclude = "};
    for (size_t i = 0; i < ARRAY_SIZE(separators); i++) {
        CLEANUP(freep) char *text = NULL;
        size_t size = 0;
        FILE *file = open_memstream(&text, &size);
        fprintf(file, "# %01000d\n[gpus]\nexclude = ", 0);
        for (int gpu = 0; gpu < MAX_GPUS; gpu++)
            fprintf(file, gpu % 2 ? "%02x:00.0%s" : "GPU-%036x%s", gpu + 128, separators[i]);
        fprintf(file, "\n    expected: %0300d", 8);
        fclose(file);

        assert_int_equal(parse(text), 0);
        assert_int_equal(settings.exclude.count, MAX_GPUS);
        assert_string_equal(settings.exclude.names[MAX_GPUS - 1], "0000:ff:00.0");
        assert_int_equal(settings.expected, 8);
    }
}

static void quotes_keep_a_comment_sign_and_paths_start_at_the_file(void **state) {
    assert_int_equal(parse("daemon.node_name = \"rack #4\"# note\nsim.node = “node.json”"), 0);
    assert_string_equal(settings.node_name, "rack #4");
    assert_string_equal(settings.sim_node, "/etc/site/node.json");
}

static void errors_name_the_file_the_line_and_the_fix(void **state) {
    expect_error("\r\n[probes]\r\nintervall = 1",
                 "/etc/site/a.conf:3: unknown setting \"probes.intervall\"; the nearest is "
                 "probes.interval");
    expect_error("[daemon]\ninterval = 1", "the nearest is probes.interval");
    expect_error("platform = sim", "the nearest is gpus.platform");
    expect_error("[gpu]\nexpected = 8", "the nearest is gpus.expected");
    expect_error("[probes]\ninterval 5\nbad = 1", ":2: expected \"[section]\" or \"key = value\"");
    expect_error("[probes\n", ":1: expected");
    expect_error("[probes] interval = 1\n", ":1: text follows the heading");
    expect_error("[probes]\ninterval = 99ms", ":2: probes.interval: \"99ms\" is too short");
    expect_error("[probes]\ntimeout =", "is not a duration");
    expect_error("[probes]\ntimeout = 1\ntimeout = 2", ":3: probes.timeout: line 2 gives it");
    expect_error("[probes]\ndisable = shufle", "\"shufle\" is not a probe; use launch,");
    expect_error("[gpus]\nexclude = 0", "not a stable name");
    expect_error("[gpus]\nexclude = 0-3", "not a stable name");
    expect_error("[gpus]\nexclude = c1:00.0\nexpected 8", ":3: expected \"[section]");
    expect_error("[gpus]\nexclude = c1:00.0\nwhen_busy share", ":3: expected \"[section]");
    expect_error("[gpus]\nexpected = -1", "from 0 to 128");
    expect_error("[daemon]\nstate_dir = \"/a", ":2: a quote is not closed");
    expect_error("[daemon]\nstate_dir =", "give a path");
    expect_error("[daemon]\nstate_dir = /caf\xe9", "not plain UTF-8");
    expect_error("[daemon]\nlisten = 10180", "not an address and a port");
    expect_error("[daemon]\nlisten = ::1:10180", "not an address and a port");
    expect_error("[daemon]\nlisten = :65536", "not an address and a port");
    expect_error("[daemon]\nlisten = http://a:80", "not an address and a port");
}

static void a_bad_line_loses_no_other(void **state) {
    assert_true(parse("what\n[daemon]\nhistory = x\nstate_dir = /kept\nstate_dir = /kept") < 0);
    assert_non_null(strstr(error, ":1: "));
    assert_string_equal(settings.state_dir, "/kept");
    assert_int_equal(settings.history, 30 * 86400 * SECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_the_released_ones),
        cmocka_unit_test(any_way_of_typing_a_file_gives_the_same_settings),
        cmocka_unit_test(long_lines_and_lists_are_read_whole),
        cmocka_unit_test(quotes_keep_a_comment_sign_and_paths_start_at_the_file),
        cmocka_unit_test(errors_name_the_file_the_line_and_the_fix),
        cmocka_unit_test(a_bad_line_loses_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
