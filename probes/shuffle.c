// Checks that shuffles deliver the right lane's value, and that votes are counted correctly.

#include "probes/probe.h"

DECLARE_KERNEL(shuffle);

enum operation { SHUFFLE, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_XOR, OPERATIONS };

static const struct {
    const char *name, *argument;
} operations[] = {{"shuffle", "draw"},
                  {"shuffle_up", "delta"},
                  {"shuffle_down", "delta"},
                  {"shuffle_xor", "mask"}};

static const struct shuffled_type {
    const char *name;
    uint64_t mask;
} types[] = {
    {"int", UINT32_MAX},           {"unsigned", UINT32_MAX},  {"long", UINT64_MAX},
    {"unsigned long", UINT64_MAX}, {"long long", UINT64_MAX}, {"unsigned long long", UINT64_MAX},
    {"float", UINT32_MAX},         {"double", UINT64_MAX},
};

// The lane of its tile that `lane` reads. Past the tile's edge, up and down keep their own value.
static uint32_t source_lane(enum operation operation, uint32_t lane, uint32_t argument,
                            uint32_t size) {
    switch (operation) {
    case SHUFFLE:
        return argument & (size - 1);
    case SHUFFLE_UP:
        return argument <= lane ? lane - argument : lane;
    case SHUFFLE_DOWN:
        return argument < size - lane ? lane + argument : lane;
    default:
        return lane ^ argument;
    }
}

static void expect_steps(struct expectation *expected, const struct shuffled_type *type,
                         const char *group, uint32_t size, uint32_t *stream) {
    uint64_t values[MAX_BLOCK_THREADS];
    uint32_t sources[MAX_BLOCK_THREADS];
    const uint32_t threads = expected->threads;
    for (uint32_t step = 0; step < size; step++, *stream += 2) {
        for (uint32_t thread = 0; thread < threads; thread++) {
            values[thread] = draw(expected->seed, *stream, thread) & type->mask;
            sources[thread] = (uint32_t)draw(expected->seed, *stream + 1, thread);
        }
        for (enum operation operation = SHUFFLE; operation < OPERATIONS; operation++) {
            EXPECT_CASE(expected, "%s, %s, %s %u, %s %u", operations[operation].name, type->name,
                        group, size, operations[operation].argument, step);
            for (uint32_t thread = 0; thread < threads; thread++) {
                const uint32_t lane = thread & (size - 1);
                const uint32_t argument = operation == SHUFFLE ? sources[thread] : step;
                const uint32_t from = thread - lane + source_lane(operation, lane, argument, size);
                if (from < threads)
                    expect(expected, thread, values[from]);
            }
        }
    }
}

// The lanes that vote yes. The steps cycle through none, all, one, all but one, and four random
// sets.
static uint64_t yes_votes(uint32_t step, uint64_t bits, uint32_t width) {
    const uint64_t one = (uint64_t)1 << bits % width;
    const uint64_t votes[] = {0, UINT64_MAX, one, ~one, bits, ~bits, bits, ~bits};
    return votes[step % ARRAY_SIZE(votes)];
}

static void expect_votes(struct expectation *expected, uint32_t step, uint32_t stream) {
    static const char *const names[] = {"ballot", "any", "all"};
    const uint32_t width = expected->warp_size;
    for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
        EXPECT_CASE(expected, "%s, vote %u", names[kind], step);
        for (uint32_t thread = 0; thread < expected->threads; thread++) {
            const uint32_t warp = thread / width, left = expected->threads - warp * width;
            const uint64_t voters = UINT64_MAX >> (64 - (left < width ? left : width));
            const uint64_t yes =
                yes_votes(step, draw(expected->seed, stream, warp), width) & voters;
            const uint64_t results[] = {yes, yes != 0, yes == voters};
            expect(expected, thread, results[kind]);
        }
    }
}

static void reference(struct expectation *expected) {
    uint32_t stream = 0;
    for (const struct shuffled_type *type = types; type < types + ARRAY_SIZE(types); type++)
        for (uint32_t size = 2; size <= expected->warp_size; size *= 2)
            expect_steps(expected, type, "tile", size, &stream);
    expect_steps(expected, &types[0], "warp", expected->warp_size, &stream);
    for (uint32_t step = 0; step < 16; step++)
        expect_votes(expected, step, stream++);
}

static void plan_shuffle(struct plan *plan) {
    plan_add_shapes(plan, (struct kernel_test){.kernel = shuffle_kernel, .reference = reference},
                    0);
}

const struct probe shuffle_probe = {.plan = plan_shuffle};
