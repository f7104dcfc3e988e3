#include "library/references.h"

#include <signal.h>
#include <sys/random.h>

#include "library/guard.h"
#include "probes/harness/expect.h"

static void clear_plans(struct references *references) {
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        plan_clear(&references->plans[id]);
}

static void make_plans(void *argument) {
    struct references *references = argument;
    clear_plans(references);
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        if (references->request.probes & PROBE_BIT(id)) {
            round_plan(&references->request, references->device, id, &references->plans[id]);
            expect_plan(&references->plans[id]);
        }
}

static void *prepare(void *argument) {
    struct references *references = argument;
    references->ready = run_guarded(make_plans, references);
    return NULL;
}

static int64_t fresh_seed(int64_t last) {
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits)
        bits = draw((uint64_t)last + (uint64_t)(host_seconds() * 1e9), 0, 0);
    return (int64_t)(bits % SEED_LIMIT);
}

static void join(struct references *references) {
    if (references->threaded)
        pthread_join(references->thread, NULL);
    references->threaded = false;
}

void references_start(struct references *references, const struct device *device,
                      probe_set probes) {
    join(references);
    references->device = device;
    references->ready = false;
    references->request.level = LEVEL_QUICK;
    references->request.selftest = false;
    references->request.probes = probes;
    references->request.seed = fresh_seed(references->request.seed);

    // The job's signals must never be delivered to our thread.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    references->threaded = pthread_create(&references->thread, NULL, prepare, references) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool references_wait(struct references *references) {
    join(references);
    if (!references->ready)
        prepare(references);
    return references->ready;
}

void references_clear(struct references *references) {
    join(references);
    clear_plans(references);
}
