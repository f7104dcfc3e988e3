#include "probes/harness/plan.h"

#include <unistd.h>

static void *exit_if_null(void *memory) {
    if (memory)
        return memory;
    message_send(MESSAGE_END, &(struct end_message){.ending = ENDING_OUT_OF_MEMORY,
                                                    .message = "the host is out of memory"});
    _exit(EXIT_SUCCESS);
}

void *must_allocate(size_t count, size_t size) {
    return exit_if_null(calloc(count, size));
}

void *must_resize(void *memory, size_t count, size_t size) {
    return exit_if_null(reallocarray(memory, count, size));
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
        free(plan->tests[i].inputs);
        free(plan->tests[i].spot_checks);
    }
    free(TAKE(plan->tests));
    plan->count = 0;
}
