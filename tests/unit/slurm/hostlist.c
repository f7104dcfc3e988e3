#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cluster/slurm/hostlist.h"
#include "common/text.h"

enum { NAMES_SIZE = 4096 };

static void collect(const char *name, void *names) {
    text_append(names, NAMES_SIZE, "%s ", name);
}

static void ignore(const char *name, void *context) {
    (void)name, (void)context;
}

static void assert_expands(const char *list, const char *expected) {
    char names[NAMES_SIZE] = "";
    assert_true(hostlist_expand(list, collect, names));
    assert_string_equal(names, expected);
}

static void lists_expand_in_order(void **state) {
    (void)state;
    assert_expands("", "");
    assert_expands(",a, b,", "a b ");
    assert_expands("n[10,8-9]", "n10 n8 n9 ");
    assert_expands("n[08-10]x,y", "n08x n09x n10x y ");
    assert_expands("r[1-2]n[1,3],z", "r1n1 r1n3 r2n1 r2n3 z ");
}

static void malformed_and_huge_lists_are_refused(void **state) {
    (void)state;
    const char *const lists[] = {"n[",
                                 "n]",
                                 "n[]",
                                 "n[1",
                                 "n[1,]",
                                 "n[1-]",
                                 "n[2-1]",
                                 "n[a]",
                                 "n[1[2]]",
                                 "n[0-99999999999]",
                                 "a[0-999]b[0-999]c[0-999]"};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        assert_false(hostlist_expand(lists[i], ignore, NULL));
}

static void random_ranges_give_each_number_once(void **state) {
    (void)state;
    unsigned seed = 24;
    for (int round = 0; round < 500; round++) {
        char list[MESSAGE_SIZE] = "n[", expected[NAMES_SIZE] = "";
        for (int left = 1 + rand_r(&seed) % 4; left-- > 0;) {
            const int width = 1 + rand_r(&seed) % 4, first = rand_r(&seed) % 10,
                      last = first + rand_r(&seed) % 12;
            TEXT_APPEND(list, "%0*d-%d%s", width, first, last, left > 0 ? "," : "]-ib");
            for (int number = first; number <= last; number++)
                TEXT_APPEND(expected, "n%0*d-ib ", width, number);
        }
        assert_expands(list, expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand_in_order),
        cmocka_unit_test(malformed_and_huge_lists_are_refused),
        cmocka_unit_test(random_ranges_give_each_number_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
