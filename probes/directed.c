// Checks that multiply-adds of directed operands give the same results on every unit. The host
// checks the table's first tile, except for results that are NaNs: chips differ in their payloads.

#include "probes/directed.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/directed.h"
#include "probes/classes/classes.h"
#include "probes/probe.h"

DECLARE_KERNEL(directed_multiply_adds);

// Beside a job there is little other work to exercise the circuits, so this shrinks less than that.
enum { FULL_TESTS = 4, FACTOR_BESIDE_A_JOB = 2 };

static const struct directed_type {
    const char *name;
    const struct number_format *format;
    uint32_t numbers; // in an operand
    uint32_t cases;   // in a quick round on an H100
} types[VOLUME_TYPES] = {
    [VOLUME_FLOAT] = {"fma, float", &float_format, 1, 65536},
    [VOLUME_DOUBLE] = {"fma, double", &double_format, 1, 20480},
    [VOLUME_HALVES] = {"fma, two halves", &half_format, 2, 8192},
    [VOLUME_INTEGER] = {"multiply and add, 32 to 64 bits", &int64_format, 1, 2048},
};

static const char *const rounding_names[ROUNDINGS] = {"to nearest", "to zero", "down", "up"};

struct directed_table {
    enum volume_type type;
    const uint32_t *words;
    uint32_t warp_size;
};

static void choose_case(enum volume_type type, struct choices *choices, uint64_t operands[ROLES]) {
    if (type == VOLUME_INTEGER)
        classes_integer_multiply_add(choices, operands);
    else
        classes_multiply_add(types[type].format, choices, operands);
    if (type == VOLUME_HALVES) {
        uint64_t high[ROLES];
        classes_multiply_add(&half_format, choices, high);
        for (uint32_t role = 0; role < ROLES; role++)
            operands[role] |= high[role] << half_format.bits;
    }
}

// A shorter table is the start of a longer one, so a seed that failed beside a job can be replayed.
static struct directed_table make_table(struct expectation *expected) {
    const enum volume_type type = expected->variant;
    const uint32_t size = DIRECTED_WORDS(type);
    const uint32_t tiles =
        (expected->steps + DIRECTED_COLUMNS - 1) / DIRECTED_COLUMNS * DIRECTED_TEAMS;
    uint32_t *words =
        (uint32_t *)expect_inputs(expected, tiles * DIRECTED_TILE_OPERANDS * size / 2);
    struct choices choices = {expected->seed};
    for (uint32_t column = 0; column < tiles * DIRECTED_COLUMNS; column++) {
        const uint32_t start = column / DIRECTED_COLUMNS * DIRECTED_TILE_OPERANDS +
                               directed_column(type, 0, 0, column);
        for (uint32_t number = 0; number < DIRECTED_CASES; number++) {
            uint64_t operands[ROLES];
            choose_case(type, &choices, operands);
            for (uint32_t role = 0; role < ROLES; role++)
                for (uint32_t word = 0; word < size; word++)
                    words[size * (start + directed_offset(type, number, role)) + word] =
                        (uint32_t)(operands[role] >> 32 * word);
        }
    }
    return (struct directed_table){type, words, expected->warp_size};
}

// A case of the thread's first column.
static void read_case(struct directed_table table, uint32_t thread, uint32_t number,
                      uint64_t operands[ROLES]) {
    const uint32_t size = DIRECTED_WORDS(table.type);
    const uint32_t column =
        directed_column(table.type, 0, thread / (DIRECTED_TEAM_WARPS * table.warp_size), thread);
    for (uint32_t role = 0; role < ROLES; role++) {
        operands[role] = 0;
        memcpy(&operands[role],
               table.words + size * (column + directed_offset(table.type, number, role)),
               size * sizeof *table.words);
    }
}

// Returns false if the host cannot know the result.
static bool compute(struct directed_table table, uint32_t lane, uint32_t number, uint32_t pass,
                    uint64_t *result) {
    const struct directed_type *type = &types[table.type];
    uint64_t in[ROLES];
    read_case(table, lane, number, in);
    if (table.type == VOLUME_INTEGER) {
        *result =
            in[2] + (pass ? (uint64_t)((int64_t)(int32_t)in[0] * (int32_t)in[1]) : in[0] * in[1]);
        return true;
    }
    *result = 0;
    for (uint32_t part = 0; part < type->numbers; part++) {
        const uint32_t shift = part * type->format->bits;
        const uint64_t a = in[0] >> shift, b = in[1] >> shift, c = in[2] >> shift;
        if (number_fma_is_nan(type->format, a, b, c))
            return false;
        *result |= number_fma_rounded(type->format, pass, a, b, c) << shift;
    }
    return true;
}

static void expect_single_result(struct expectation *expected, struct directed_table table,
                                 uint32_t number, uint32_t pass) {
    uint64_t in[ROLES], result;
    read_case(table, expected->trace ? expected->trace->thread : 0, number, in);
    EXPECT_CASE(expected, "%s, %s, of %" PRIx64 " %" PRIx64 " %" PRIx64, types[table.type].name,
                rounding_names[pass], in[0], in[1], in[2]);
    expect_units_agree(expected, 1);
    for (uint32_t lane = 0; lane < expected->warp_size; lane++)
        if (compute(table, lane, number, pass, &result))
            expect_spot_check(expected, lane, result, 0);
}

static void expect_first_bundle(struct expectation *expected, struct directed_table table,
                                uint32_t lane) {
    struct bundle bundle = {0};
    for (uint32_t pass = 0; pass < DIRECTED_PASSES(table.type); pass++)
        for (uint32_t position = 0; position < DIRECTED_CASES; position++) {
            uint64_t result;
            if (!compute(table, lane, directed_case(pass, position), pass, &result))
                return;
            for (uint32_t word = 0; word < DIRECTED_WORDS(table.type); word++)
                bundle_add(&bundle, (uint32_t)(result >> 32 * word));
        }
    expect_spot_check(expected, lane, bundle.sum, 0);
}

static void reference(struct expectation *expected) {
    const struct directed_table table = make_table(expected);
    const uint32_t passes = DIRECTED_PASSES(table.type);
    expected->results_each = types[table.type].numbers;
    for (uint32_t number = 0; number < DIRECTED_CASES && table.type != VOLUME_INTEGER; number++)
        for (uint32_t pass = 0; pass < passes; pass++)
            expect_single_result(expected, table, number, pass);

    EXPECT_CASE(expected, "%s, directed operands, bundles of %u results", types[table.type].name,
                passes * DIRECTED_CASES);
    expected->results_each *= passes * DIRECTED_CASES;
    expect_units_agree(expected, 1);
    for (uint32_t lane = 0; lane < expected->warp_size; lane++)
        expect_first_bundle(expected, table, lane);
    expect_units_agree(expected, expected->steps - 1);
}

void plan_directed_multiply_adds(struct plan *plan) {
    const uint32_t threads = DIRECTED_TEAMS * DIRECTED_TEAM_WARPS * plan->traits->warp_size;
    for (enum volume_type type = 0; type < VOLUME_TYPES; type++) {
        struct kernel_test test = saturating_test(plan, directed_multiply_adds_kernel, reference);
        const uint32_t steps = types[type].cases / DIRECTED_CASES / DIRECTED_TEAMS *
                               (plan->beside_job ? FACTOR_BESIDE_A_JOB : 1);
        const uint32_t slowness =
            type == VOLUME_DOUBLE ? plan->traits->platform.double_slowness : 1;
        test.block = along_x(threads < SATURATING_THREADS ? threads : SATURATING_THREADS);
        // Still enough to keep a second block off the unit. NVIDIA's cache gets the rest.
        test.shared_bytes = test.shared_bytes / 8 * 5;
        test.variant = type;
        test.steps = plan_steps(plan, steps / slowness);
        plan_add_times(plan, test, FULL_TESTS);
    }
}
