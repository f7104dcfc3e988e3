#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "monitor/settings.h"

static char error[SETTINGS_ERROR_SIZE];

static bool names_it(const char *text, const struct gpu_identity *gpu) {
    struct gpu_names names = {0};
    assert_int_equal(gpu_names_parse(text, &names, error), 0);
    assert_int_equal(names.count, 1);
    return gpu_name_matches(names.names[0], gpu);
}

static void each_name_finds_its_gpu_and_no_other(void **state) {
    const struct gpu_identity gpu = {
        .id = "0000:c1:00.0", .index = 3, .uuid = "GPU-5f3a-77", .device = "/dev/nvidia1"};
    static const char *const its[] = {
        "0000:c1:00.0", "C1:00.0", "00000000:C1:00.0", "3",
        "gpu-5F3A-77",  "5f3a-77", "0x5f3a-77",        "/dev/nvidia1"};
    static const char *const others[] = {"0001:c1:00.0", "c1:00.1", "1",           "33",
                                         "GPU-5f3a",     "GPU-",    "/dev/nvidia", "/dev/nvidia11"};
    for (size_t i = 0; i < ARRAY_SIZE(its); i++) {
        assert_true(names_it(its[i], &gpu));
        assert_false(names_it(others[i], &gpu));
    }
}

static void what_is_unknown_of_a_gpu_matches_no_name(void **state) {
    const struct gpu_identity gpu = {.id = "0000:c1:00.0", .index = UNKNOWN};
    static const char *const names[] = {"GPU-", "0x", "0", "-1"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_false(names_it(names[i], &gpu));
    assert_false(gpu_name_matches("", &gpu));
}

static void any_address_as_any_tool_prints_it_is_one_id(void **state) {
    unsigned seed = 2;
    for (int trial = 0; trial < 2000; trial++) {
        const int domain = rand_r(&seed) % 2 ? 0 : rand_r(&seed) % 0x20000;
        const int bus = rand_r(&seed) % 256, slot = rand_r(&seed) % 32, part = rand_r(&seed) % 8;
        char id[GPU_ID_SIZE], list[128];
        TEXT_FORMAT(id, "%04x:%02x:%02x.%d", domain, bus, slot, part);
        TEXT_FORMAT(list, "%08X:%02X:%02X.%d, %s %s,", domain, bus, slot, part, id,
                    domain ? id : id + strlen("0000:"));

        struct gpu_names names = {0};
        assert_int_equal(gpu_names_parse(list, &names, error), 0);
        assert_int_equal(names.count, 1);
        assert_string_equal(names.names[0], id);
    }
}

static void a_mistyped_address_is_refused(void **state) {
    static const char *const texts[] = {"c1:00",        "0000:c1:00",      "0000:c1:00.",
                                        "0000:c1:00:0", "0000:g1:00.0",    "0000.c1.00.0",
                                        "c1:00.0.",     "0000:c1:00.0\xa0"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        if (gpu_names_parse(texts[i], &(struct gpu_names){0}, error) == 0)
            fail_msg("\"%s\" was taken", texts[i]);
}

static void lists_and_names_have_limits(void **state) {
    struct gpu_names names = {0};
    char name[GPU_NAME_SIZE + 1];
    for (int i = 0; i < MAX_GPUS; i++) {
        TEXT_FORMAT(name, "%0*d", GPU_NAME_SIZE - 1, i);
        assert_int_equal(gpu_names_parse(name, &names, error), 0);
    }
    assert_true(gpu_names_parse("one-more", &names, error) < 0);
    assert_int_equal(names.count, MAX_GPUS);

    TEXT_FORMAT(name, "%0*d", GPU_NAME_SIZE, 0);
    assert_true(gpu_names_parse(name, &(struct gpu_names){0}, error) < 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_name_finds_its_gpu_and_no_other),
        cmocka_unit_test(what_is_unknown_of_a_gpu_matches_no_name),
        cmocka_unit_test(any_address_as_any_tool_prints_it_is_one_id),
        cmocka_unit_test(a_mistyped_address_is_refused),
        cmocka_unit_test(lists_and_names_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
