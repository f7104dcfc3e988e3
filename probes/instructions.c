// Checks that every instruction in the platform's table gives the same result on every unit, alone
// and in mixes, and the right one where the host can compute it. Also checks the special functions
// at full rate, and the scalar unit.

#include <assert.h>
#include <string.h>

#include "probes/instructions/formulas.h"
#include "probes/instructions/operands.h"
#include "probes/instructions/table.h"
#include "probes/probe.h"

DECLARE_KERNEL(instructions);
DECLARE_KERNEL(sweep);
DECLARE_KERNEL(scalar);

enum {
    REPEATS = 4,
    MIXED_VISITS = 512,
    CONVERSION_VISITS = OPERAND_SKEW / 2, // each lane gets half of a section
    FULL_PROGRAMS = 16,
    QUICK_SWEEP_STEPS = 64,
    SWEEP_LAUNCHES = 16, // for all 2^32 inputs, on an H100
    SCALAR_STEPS = 128,
};

struct instruction_program {
    struct expectation *expected;
    uint64_t *pool;
    struct visit *visits;
    uint32_t count;
};

static uint32_t count_rows(const struct device_traits *traits) {
    uint32_t count = 0;
    for (size_t row = 0; row < instruction_count; row++)
        count += has_feature(traits, instructions[row].needs);
    return count;
}

// A row runs alone on each section up to this one, where SECTIONS stands for unlike operands. For a
// conversion of one operand those are nothing new, and its directed operands take their place.
static enum operand_section last_section(const struct instruction *row) {
    return row->circuit == CIRCUIT_CONVERT && row->operands[1] == KIND_NONE ? SECTION_EDGES
                                                                            : SECTIONS;
}

static uint32_t count_visits_alone(const struct device_traits *traits) {
    uint32_t count = 0;
    for (const struct instruction *row = instructions; row < instructions + instruction_count;
         row++)
        if (has_feature(traits, row->needs))
            count += last_section(row) + (row->circuit == CIRCUIT_CONVERT ? CONVERSION_VISITS : 0);
    return count;
}

// Appends a step that executes `row`. All operands come from `section`; with SECTIONS, each comes
// from a random section other than SECTION_IN_RANGE. They are taken from nearby words, whose
// exponents are similar.
static struct visit *add_visit(struct instruction_program *program, size_t row,
                               enum operand_section section, uint32_t repeats) {
    const uint64_t random = draw(program->expected->seed, 1, program->count);
    struct visit *visit = &program->visits[program->count++];
    *visit = (struct visit){.row = row & 0xfff, .repeats = repeats & MOST_REPEATS};
    for (size_t i = 0; i < OPERANDS; i++) {
        const enum operand_kind kind = instructions[row].operands[i];
        const uint32_t own = random >> 16 * (i + 1) & 0xffff;
        const enum operand_section from = section < SECTIONS ? section : 1 + own % (SECTIONS - 1);
        const uint64_t word = random + (from == SECTION_ANY ? own >> 14 : own >> 4);
        visit->at[i] =
            (uint16_t)(operands_section_start(kind, from) + word % OPERAND_SECTION_WORDS);
        visit->random_mask[i] = operands_random_mask(kind, from);
    }
    expect_units_agree(program->expected, repeats);
    return visit;
}

static void add_spot_checked_visit(struct instruction_program *program, size_t row) {
    struct expectation *expected = program->expected;
    EXPECT_CASE(expected, "%s", instructions[row].name);
    const struct visit *visit = add_visit(program, row, SECTION_IN_RANGE, 1);
    for (uint32_t lane = 0; lane < expected->warp_size; lane++) {
        uint64_t operands[OPERANDS];
        for (size_t i = 0; i < OPERANDS; i++)
            operands[i] = program->pool[visit->at[i] - visit->at[i] % OPERAND_SECTION_WORDS +
                                        (visit->at[i] + lane) % OPERAND_SECTION_WORDS];
        expect_spot_check(expected, lane, instruction_result(&instructions[row], operands),
                          instructions[row].tolerance);
    }
}

static void add_mixed_visit(struct instruction_program *program) {
    struct expectation *expected = program->expected;
    assert(instruction_count > 0);
    size_t row = draw(expected->seed, 2, program->count) % instruction_count;
    while (!has_feature(expected->traits, instructions[row].needs))
        row = (row + 1) % instruction_count;
    EXPECT_CASE(expected, "%s, in a mix", instructions[row].name);
    add_visit(program, row, SECTIONS, 1);
}

// Appends the steps that give the `number`th conversion its directed operands.
static void add_conversion_visits(struct instruction_program *program, size_t row,
                                  uint32_t number) {
    const struct instruction *conversion = &instructions[row];
    const uint16_t start =
        operands_fill_for_conversion(program->pool, program->expected->seed, number,
                                     conversion->operands[0], conversion->result);
    EXPECT_CASE(program->expected, "%s, directed operands", conversion->name);
    for (uint32_t turn = 0; turn < CONVERSION_VISITS; turn++) {
        struct visit *visit = add_visit(program, row, SECTION_IN_RANGE, 1);
        for (uint32_t i = 0; i < OPERANDS; i++)
            if (conversion->operands[i] == conversion->operands[0]) // not a scale or a shift
                visit->at[i] = (uint16_t)(start + turn + i * CONVERSION_VISITS);
    }
}

// Writes the program: a spot-checked step for each row, random mixes, then each row alone, repeated
// `variant` times and, for a conversion, on directed operands. With that order, the short program
// used beside a job is a prefix of the full one, so its seed can be replayed on an idle GPU.
static void program_reference(struct expectation *expected) {
    static const char *const sections[] = {[SECTION_MODERATE] = "moderate operands",
                                           [SECTION_ANY] = "any operands",
                                           [SECTION_EDGES] = "operands at the edges",
                                           [SECTIONS] = "unlike operands"};
    uint64_t *inputs = expect_inputs(
        expected, OPERAND_POOL_WORDS + expected->steps * sizeof(struct visit) / sizeof *inputs);
    operands_fill(inputs, expected->seed);
    struct instruction_program program = {expected, inputs,
                                          (struct visit *)(inputs + OPERAND_POOL_WORDS), 0};

    for (size_t row = 0; row < instruction_count; row++)
        if (has_feature(expected->traits, instructions[row].needs))
            add_spot_checked_visit(&program, row);
    for (uint32_t i = 0; i < MIXED_VISITS && program.count < expected->steps; i++)
        add_mixed_visit(&program);
    uint32_t conversions = 0;
    for (size_t row = 0; row < instruction_count && program.count < expected->steps; row++) {
        if (!has_feature(expected->traits, instructions[row].needs))
            continue;
        for (enum operand_section section = SECTION_MODERATE;
             section <= last_section(&instructions[row]); section++) {
            EXPECT_CASE(expected, "%s, %s", instructions[row].name, sections[section]);
            add_visit(&program, row, section, expected->variant);
        }
        if (instructions[row].circuit == CIRCUIT_CONVERT)
            add_conversion_visits(&program, row, conversions++);
    }
}

static uint64_t swept_operand(const struct instruction *row, uint32_t bits) {
    return operand_traits[row->operands[0]].format->bits == 64 ? (uint64_t)bits << 32 : bits;
}

// Picks the operands that the host spot-checks. They are close together, to stay within the row's
// valid range.
static struct sweep_run expect_checked_run(struct expectation *expected,
                                           const struct instruction *row) {
    const struct operand_traits *traits = &operand_traits[row->operands[0]];
    const uint32_t shift = traits->format->bits == 64 ? 32 : 0;
    const double start = traits->range == RANGE_BELOW_1 ? 0.5 : 2;
    const uint32_t room = (1U << (traits->format->fraction_bits - shift)) / expected->warp_size;
    const struct sweep_run run = {(uint32_t)(number_encode(traits->format, start) >> shift),
                                  1 + (uint32_t)(draw(expected->seed, 1, 0) % room)};
    EXPECT_CASE(expected, "%s, at full rate", row->name);
    expect_units_agree(expected, 1);
    for (uint32_t lane = 0; lane < expected->warp_size; lane++) {
        const uint64_t operands[OPERANDS] = {swept_operand(row, run.first + lane * run.stride)};
        expect_spot_check(expected, lane, instruction_result(row, operands) >> shift,
                          row->tolerance >> shift);
    }
    return run;
}

// The low 16 bits of `variant` are the row. The high bits say which slice of the 2^32 inputs to
// sweep, from 1; with 0, the inputs are a sample of the whole range.
static void sweep_reference(struct expectation *expected) {
    const struct instruction *row = &instructions[expected->variant & 0xffff];
    const uint32_t slice = expected->variant >> 16;
    const uint64_t random = draw(expected->seed, 0, 0);
    struct sweep_run runs[] = {expect_checked_run(expected, row),
                               {(uint32_t)random, (uint32_t)(random >> 32) | 1}};
    if (slice > 0)
        runs[1] =
            (struct sweep_run){(slice - 1) * expected->steps * SWEEP_WIDTH * SATURATING_THREADS, 1};
    memcpy(expect_inputs(expected, ARRAY_SIZE(runs)), runs, sizeof runs);

    expected->results_each = SWEEP_WIDTH - 1;
    expect_units_agree(expected, 1);
    EXPECT_CASE(expected, "%s, inputs from 0x%x by 0x%x", row->name, runs[1].first, runs[1].stride);
    expected->results_each = SWEEP_WIDTH / 2; // a step's two reports hold SWEEP_WIDTH results
    expect_units_agree(expected, 2 * expected->steps);
}

static void scalar_reference(struct expectation *expected) {
    uint32_t x = (uint32_t)expected->seed, y = (uint32_t)(expected->seed >> 32);
    for (uint32_t step = 0; step < expected->steps; step++) {
        const uint64_t product = (uint64_t)x * (y | 1) + step;
        const uint32_t low = (uint32_t)product, high = (uint32_t)(product >> 32);
        const uint32_t shifted = x >> (low & 31) ^ y << (high & 31);
        const uint32_t chosen = low < y ? shifted : x - y;
        const uint32_t counted =
            (uint32_t)(ones(low) + 64 * (32 - length(high))) + (uint32_t)(reversed(x) >> 32);
        x = (low ^ (high & chosen)) + (counted << 3);
        y = __builtin_bswap32(high + chosen) * 0x9e3779b1U + shifted;
        EXPECT_CASE(expected, "scalar arithmetic, step %u", step);
        expect_everywhere(expected, product);
        expect_everywhere(expected, (uint64_t)x << 32 | y);
    }
}

static void plan_sweeps(struct plan *plan, uint32_t row) {
    struct kernel_test test = saturating_test(plan, sweep_kernel, sweep_reference);
    test.variant = row;
    test.steps = plan_steps(plan, QUICK_SWEEP_STEPS);
    const bool wide = operand_traits[instructions[row].operands[0]].format->bits >= 32;
    if (!plan_is_full(plan) || !wide || plan->traits->platform.emulated) {
        plan_add(plan, test);
        return;
    }
    const uint32_t launches = SWEEP_LAUNCHES * plan->traits->platform.slowness;
    assert((launches & (launches - 1)) == 0); // or some inputs would be left out
    test.steps = (uint32_t)(((uint64_t)1 << 32) / launches / SWEEP_WIDTH / SATURATING_THREADS);
    for (uint32_t slice = 1; slice <= launches; slice++) {
        test.variant = slice << 16 | row;
        plan_add(plan, test);
    }
}

// Beside a job, the program has only each row's spot check and some mixes.
static void plan_instructions(struct plan *plan) {
    struct kernel_test program = saturating_test(plan, instructions_kernel, program_reference);
    const bool brief = plan->beside_job || plan->traits->platform.emulated;
    if (!brief) // more warps hide the jumps between rows
        program.block = along_x(MAX_BLOCK_THREADS);
    const uint32_t rows = count_rows(plan->traits);
    program.variant = brief ? 1 : REPEATS;
    const uint32_t alone = count_visits_alone(plan->traits);
    program.steps = rows + (plan->beside_job ? MIXED_VISITS / 2 : MIXED_VISITS + alone);
    plan_add_times(plan, program, FULL_PROGRAMS);

    plan_add(plan, (struct kernel_test){.kernel = scalar_kernel,
                                        .reference = scalar_reference,
                                        .block = along_x(4 * plan->traits->warp_size),
                                        .steps = SCALAR_STEPS});
    for (uint32_t row = 0; row < instruction_count; row++)
        if (instructions[row].circuit == CIRCUIT_SPECIAL &&
            has_feature(plan->traits, instructions[row].needs))
            plan_sweeps(plan, row);
}

const struct probe instructions_probe = {.plan = plan_instructions, .is_new = true};
