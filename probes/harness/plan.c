#include "probes/harness/plan.h"

static void *unless_null(void *memory) {
    if (!memory)
        host_out_of_memory();
    return memory;
}

void *must_allocate(size_t count, size_t size) {
    return unless_null(calloc(count, size));
}

void *must_resize(void *memory, size_t count, size_t size) {
    return unless_null(reallocarray(memory, count, size));
}

void plan_add(struct plan *plan, struct kernel_test test) {
    if (test.grid.x == 0)
        test.grid = along_x(plan->traits->units);
    if (test.method == CHECK_BY_VOTE && test.grid.x == 1)
        test.grid.x = 2; // a single unit is compared with itself
    plan->tests = must_resize(plan->tests, plan->count + 1, sizeof *plan->tests);
    plan->tests[plan->count] =
        (struct planned_test){.test = test, .seed = draw(plan->seed, 0, (uint32_t)plan->count)};
    plan->count++;
}

void plan_clear(struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->tests[i].digests);
        free(plan->tests[i].grid_digests);
        free(plan->tests[i].inputs);
        free(plan->tests[i].spot_checks);
    }
    free(TAKE(plan->tests));
    plan->count = 0;
}
