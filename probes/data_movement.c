// Checks that data arrives unchanged by every route through a unit's caches, copy engines and
// lanes, and between the two blocks of a cluster.

#include "kernels/data_movement.h"
#include "probes/probe.h"

DECLARE_KERNEL(routes);
DECLARE_KERNEL(pairs);

enum { FULL_PASSES = 16, FULL_TESTS = 4, TILE_BYTES = TILE_WORDS * sizeof(uint32_t) };

static const struct route {
    const char *name;
    enum feature needs;
} routes[] = {
#define ROUTE(needs, name, ...) {name, FEATURE_##needs},
#include ROUTE_TABLE
};

static void routes_reference(struct expectation *expected) {
    uint64_t *inputs = expect_inputs(expected, MOVED_INPUT_WORDS / 2);
    for (uint32_t i = 0; i < MOVED_INPUT_WORDS / 2; i++)
        inputs[i] = draw(expected->seed, 1, i);

    for (uint32_t move = 0; move < expected->steps * ARRAY_SIZE(routes); move++) {
        const struct route *route = &routes[move % ARRAY_SIZE(routes)];
        if (!has_feature(expected->traits, route->needs))
            continue;
        EXPECT_CASE(expected, "%s", route->name);
        for (uint32_t word = 0, at = tile_start(move); word < TILE_WORDS; word++, at++)
            expect(expected, ROUTE_THREADS - 1 - word % ROUTE_THREADS,
                   (uint32_t)(inputs[at / 2] >> at % 2 * 32));
    }
}

static void pairs_reference(struct expectation *expected) {
    static const char *const ways[PAIR_WAYS] = {"stored by the other block of a cluster",
                                                "loaded from the other block of a cluster",
                                                "sent by the other block of a cluster"};
    for (uint32_t way = 0; way < PAIR_WAYS; way++) {
        EXPECT_CASE(expected, "%s", ways[way]);
        for (uint32_t thread = 0; thread < ROUTE_THREADS; thread++)
            expect(expected, ROUTE_THREADS - 1 - thread,
                   (uint32_t)draw(expected->seed, way, thread));
    }
}

static void plan_data_movement(struct plan *plan) {
    plan_add_times(
        plan,
        (struct kernel_test){.kernel = routes_kernel,
                             .reference = routes_reference,
                             .block = along_x(ROUTE_THREADS),
                             .steps = plan_is_full(plan) ? plan_steps(plan, FULL_PASSES) : 1,
                             .shared_bytes = 2 * TILE_BYTES + ROUTE_SPARE_BYTES,
                             .scratch_bytes_per_block = TILE_BYTES + ROUTE_SPARE_BYTES},
        FULL_TESTS);
    // Some units may have no neighbour to form a cluster with, so this test does not count towards
    // coverage.
    if (has_feature(plan->traits, FEATURE_PAIRS))
        plan_add(plan, (struct kernel_test){.kernel = pairs_kernel,
                                            .reference = pairs_reference,
                                            .block = along_x(ROUTE_THREADS),
                                            .grid = along_x(2 * plan->traits->units),
                                            .shared_bytes = plan->traits->platform.shared_limit,
                                            .paired = true,
                                            .reach = REACH_ANY_UNIT});
}

const struct probe data_movement_probe = {.plan = plan_data_movement, .is_new = true};
