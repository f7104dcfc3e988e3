// The simulated node's file: its defaults, and errors that name the cause.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "platforms/sim/node.h"

static struct sim_node node;
static char error[MESSAGE_SIZE];

static int parse(const char *text) {
    return sim_node_parse(text, strlen(text), &node, error);
}

static void a_file_from_windows_gets_the_defaults(void **state) {
    (void)state;
    assert_int_equal(
        parse("\xef\xbb\xbf{\"gpus\": [{},\r\n{\"fault\": {\"kind\": \"hang\"}}]}\r\n"), 0);
    const struct sim_gpu *gpu = &node.gpus[1];
    assert_string_equal(gpu->id, "0000:02:00.0");
    assert_string_not_equal(gpu->uuid, node.gpus[0].uuid);
    assert_true(gpu->warp_size == 64 && gpu->units == 4 && gpu->cooperative);
    assert_true(gpu->fault.kind == FAULT_HANG && gpu->fault.rate == 1);
    assert_true(isnan(gpu->readings.ecc_corrected));
}

static void a_fault_that_could_never_strike_is_an_error(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{\"falt\": {\"kind\": \"hang\"}}", "falt"},
        {"{\"fault\": {\"kind\": \"hung\"}}", "\"hung\" is not a kind"},
        {"{\"fault\": {\"kind\": \"shuffle_bit\", \"unit\": 4}}", "unit is 4"},
        {"{\"warp_size\": 32, \"fault\": {\"kind\": \"fma_bit\", \"lane\": 32}}", "lane is 32"},
        {"{\"fault\": {\"kind\": \"shuffle_bit\", \"bit\": 32}}", "bit is 32"},
        {"{\"fault\": {\"kind\": \"shared_bit\", \"offset\": 16384}}", "offset is 16384"},
        {"{\"fault\": {\"kind\": \"hang\", \"rate\": -1}}", "rate"},
        {"{\"telemetry\": {\"ecc\": 1}}", "ecc"},
        {"{\"warp_size\": 16}", "32 or 64"},
        {"{},", "line 1"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char text[256];
        TEXT_FORMAT(text, "{\"gpus\": [%s]}", cases[i][0]);
        assert_int_equal(parse(text), -EINVAL);
        assert_non_null(strstr(error, cases[i][1]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_from_windows_gets_the_defaults),
        cmocka_unit_test(a_fault_that_could_never_strike_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
