#include "probes/harness/trial.h"

#include <unistd.h>

#include "probes/harness/expect.h"

static void *must_have(void *memory) {
    if (memory)
        return memory;
    message_send(MESSAGE_END, &(struct end_message){.ending = ENDING_OUT_OF_MEMORY,
                                                    .message = "the host is out of memory"});
    _exit(EXIT_SUCCESS);
}

void *must_allocate(size_t count, size_t size) {
    return must_have(calloc(count, size));
}

void *must_resize(void *memory, size_t count, size_t size) {
    return must_have(reallocarray(memory, count, size));
}

void plan_add(struct plan *plan, struct trial trial) {
    if (trial.grid.x == 0)
        trial.grid = along_x(plan->traits->units);
    plan->trials = must_resize(plan->trials, plan->count + 1, sizeof *plan->trials);
    plan->trials[plan->count] =
        (struct planned_trial){.trial = trial, .seed = draw(plan->seed, 0, (uint32_t)plan->count)};
    plan->count++;
}

void plan_prepare(struct plan *plan) {
    const double started = host_seconds();
    for (size_t i = 0; i < plan->count; i++) {
        struct planned_trial *planned = &plan->trials[i];
        if (planned->trial.reference && planned->trial.scope == SAME_IN_ANY_GRID &&
            !planned->digests)
            expect_digests(planned, plan->traits, planned->trial.grid, 0);
    }
    plan->seconds += host_seconds() - started;
}

void plan_clear(struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->trials[i].digests);
        free(plan->trials[i].inputs);
    }
    free(TAKE(plan->trials));
    plan->count = 0;
}
