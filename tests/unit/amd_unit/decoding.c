#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/record.h"
#include "platforms/amd/unit.h"

static void registers_name_their_place(void **state) {
    (void)state;
    static const struct {
        const char *arch;
        uint32_t unit_register;
        const char *place;
    } cases[] = {
        {"gfx908", 7 << 13 | 14 << 8, "shader engine 7, compute unit 14"},
        {"gfx90a", 4 << 13 | 1 << 8, "shader engine 4, compute unit 1"},
        {"gfx942", 7 << 16 | 3 << 13 | 9 << 8, "die 7, shader engine 3, compute unit 9"},
        {"gfx950", 0, "die 0, shader engine 0, compute unit 0"},
        {"gfx1010", 1 << 18 | 4 << 10, "shader engine 1, array 0, workgroup processor 4"},
        {"gfx1030", 3 << 18 | 1 << 16, "shader engine 3, array 1, workgroup processor 0"},
        {"gfx1100", 5 << 18 | 1 << 16 | 3 << 10, "shader engine 5, array 1, workgroup processor 3"},
        {"gfx1151", 1 << 10, "shader engine 0, array 0, workgroup processor 1"},
        {"gfx1201", 2 << 18 | 2 << 10, "shader engine 2, array 0, workgroup processor 2"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char place[64];
        const int32_t unit = amd_unit_number(cases[i].arch, cases[i].unit_register);
        amd_unit_place(cases[i].arch, unit, place, sizeof place);
        assert_string_equal(place, cases[i].place);
    }
}

static int count_distinct_units(const char *arch) {
    bool seen[4096] = {false};
    int count = 0;
    for (uint32_t unit_register = 0; unit_register < 1 << 22; unit_register += 1 << 7) {
        const int32_t unit = amd_unit_number(arch, unit_register);
        if (unit == UNKNOWN)
            continue;
        assert_uint_in_range(unit, 0, ARRAY_SIZE(seen) - 1);
        assert_false(seen[unit]);
        seen[unit] = true;
        count++;
    }
    return count;
}

static void no_two_places_share_a_number(void **state) {
    (void)state;
    assert_int_equal(count_distinct_units("gfx90a"), 8 * 2 * 16);
    assert_int_equal(count_distinct_units("gfx942"), 16 * 8 * 2 * 16);
    assert_int_equal(count_distinct_units("gfx1030"), 4 * 2 * 16);
    assert_int_equal(count_distinct_units("gfx1100"), 8 * 2 * 16);
}

static void nothing_is_guessed(void **state) {
    (void)state;
    static const char *const strangers[] = {"", "gfx906", "gfx9420", "gfx1250", "gfx1300", "sm_90"};
    for (size_t i = 0; i < ARRAY_SIZE(strangers); i++)
        assert_int_equal(count_distinct_units(strangers[i]), 0);
    assert_int_equal(amd_unit_number("gfx942", 0xa5a5a5a5), UNKNOWN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_name_their_place),
        cmocka_unit_test(no_two_places_share_a_number),
        cmocka_unit_test(nothing_is_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
