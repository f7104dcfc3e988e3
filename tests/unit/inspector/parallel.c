#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <unistd.h>

#include "platforms/host/parallel.h"

static void block_on_first(const void *context, int position, struct gpu_inspection *gpu) {
    (void)context;
    gpu->identity.units = 7;
    if (position == 0)
        pause();
}

static void a_gpu_that_blocks_hides_no_other(void **state) {
    (void)state;
    static struct platform_inspection inspection;
    inspection_add(&inspection, PLATFORM_AMD, "0000:01:00.0");
    inspection_add(&inspection, PLATFORM_AMD, "0000:02:00.0");
    inspect_in_parallel(&inspection, block_on_first, NULL, 3000);

    assert_int_equal(inspection.gpus[0].access, ACCESS_MISSING);
    assert_int_equal(inspection.gpus[0].identity.units, UNKNOWN);
    assert_int_equal(inspection.gpus[1].access, ACCESS_IDLE);
    assert_int_equal(inspection.gpus[1].identity.units, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_gpu_that_blocks_hides_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
