// Checks that matrix products at full rate give the same results on every unit, in each format and
// for every style of operand, and exactly the right ones for small whole numbers.

#include <assert.h>
#include <string.h>

#include "kernels/matrix_volume.h"
#include "probes/classes/classes.h"
#include "probes/probe.h"

DECLARE_KERNEL(matrix_volume);

static const struct product {
    const char *name, *rate;
    enum feature needs;
    const struct number_format *operand, *sum;
    uint32_t depth, quick_steps, full_steps;
} products[] = {
#define PRODUCT(needs, name, rate, operand, sum, depth, quick_steps, full_steps, ...)              \
    {name, rate, FEATURE_##needs, &operand##_format, &sum##_format, depth, quick_steps, full_steps},
#include PRODUCT_TABLE
    {0}, // a platform may have none
};

// The kinds of operands that a phase can have. Large products would absorb small ones, and one NaN
// would hide every error. So each phase stays in one band of exponents, and special values get
// one-step phases of their own.
enum style {
    STYLE_WHOLE,
    STYLE_ALIGNMENT, // this and the next two have directed operands, and only a few in each sum
    STYLE_CANCELLATION,
    STYLE_EXTREMES,
    STYLE_SUBNORMAL,
    STYLE_ANY_BITS,
    STYLE_DENSE,
    STYLE_SPARSE,
    STYLE_RANDOM,
};

static const char *const style_names[] = {
    [STYLE_WHOLE] = "small whole numbers",
    [STYLE_ALIGNMENT] = "each alignment",
    [STYLE_CANCELLATION] = "cancellation",
    [STYLE_EXTREMES] = "extremes",
    [STYLE_SUBNORMAL] = "subnormals",
    [STYLE_ANY_BITS] = "any bits",
    [STYLE_DENSE] = "dense fractions",
    [STYLE_SPARSE] = "sparse fractions",
    [STYLE_RANDOM] = "random",
};

enum { LEAST_PHASES = STYLE_RANDOM + 1, FULL_TESTS = 2, BRIEF_STEPS = 16 };

static uint64_t in_every_element(const struct number_format *format, uint64_t bits) {
    return low_ones((uint64_t)elements_in_word(format) * format->bits) / low_ones(format->bits) *
           bits;
}

static uint64_t whole_number(const struct number_format *format, int64_t value) {
    return format->fraction_bits ? number_encode(format, (long double)value)
                                 : (uint64_t)value & low_ones(format->bits);
}

// Fills `phase` with small whole numbers, and returns the sum of their products. All words of a
// matrix are equal, so every sum is the same however the chip lays out its operands. The numbers
// are small enough to be exact on Hopper, which keeps 13 bits of a sum of FP8 products.
static int64_t choose_whole_numbers(const struct product *product, uint64_t seed,
                                    struct matrix_phase *phase) {
    const struct number_format *format = product->operand;
    const uint32_t period = (elements_in_word(format) + 1) / 2;
    int64_t sum = 0;
    for (uint32_t attempt = 0; sum == 0; attempt++) { // a zero's sign is unspecified
        *phase = (struct matrix_phase){.steps = 1};
        for (uint32_t i = 0; i < elements_in_word(format); i++) {
            const uint64_t random = draw(seed, attempt, i % period);
            const int64_t a = (1 + (int64_t)(random % 2)) * (random >> 32 & 1 ? -1 : 1);
            const int64_t b = (1 + (int64_t)(random % 3)) * (random >> 33 & 1 ? -1 : 1);
            phase->set[0] |= whole_number(format, a) << i * format->bits;
            phase->set[1] |= whole_number(format, b) << i * format->bits;
            sum += i < period ? a * b : 0;
        }
    }
    return sum * (product->depth / period);
}

// Picks a band of four exponents for each matrix, so that the operands and the sums of their
// products are finite.
static void choose_bands(const struct product *product, uint64_t random, enum style style,
                         uint32_t bands[MATRIX_SIDES]) {
    const int bias = number_bias(product->operand),
              top = 2 * number_max_exponent(product->operand) - 6;
    const int room = number_max_exponent(product->sum) - 24;
    const int first = style == STYLE_SUBNORMAL ? 0 : (int)(random % (uint64_t)(top + 4));
    const int balance = 2 * bias - first; // gives products near 1
    const int least = balance > room ? balance - room : 0;
    const int most = balance + room < top ? balance + room : top;
    bands[0] = (uint32_t)(first < top ? first : top) & ~3U;
    const int second = least + (int)((random >> 32) % (uint64_t)(most - least + 1));
    bands[1] = (uint32_t)second & ~3U;
}

static void choose_operands(const struct product *product, uint64_t seed, enum style style,
                            struct matrix_phase *phase) {
    const struct number_format *format = product->operand;
    const uint32_t fraction_bits = format->fraction_bits ? format->fraction_bits : format->bits - 1;
    const uint64_t fractions = in_every_element(format, low_ones(fraction_bits));
    const uint64_t signs = in_every_element(format, (uint64_t)1 << (format->bits - 1));
    uint32_t bands[MATRIX_SIDES] = {0};
    // The formats below 8 bits have few exponents, all of them finite, so one band holds them all.
    const uint64_t band = format->bits < 8 ? low_ones(format->bits - 1 - fraction_bits) : 3;
    if (format->fraction_bits && format->bits >= 8)
        choose_bands(product, draw(seed, 0, 0), style, bands);

    for (uint32_t side = 0; side < MATRIX_SIDES; side++) {
        const uint64_t few = draw(seed, 1, side) & draw(seed, 2, side) & fractions;
        phase->keep[side] = signs | (style == STYLE_SPARSE ? few : fractions);
        phase->set[side] = style == STYLE_DENSE ? fractions & ~few : 0;
        if (format->fraction_bits && (style != STYLE_SUBNORMAL || side > 0))
            phase->keep[side] |= in_every_element(format, band << fraction_bits);
        phase->set[side] |= in_every_element(format, (uint64_t)bands[side] << fraction_bits);
        if (style == STYLE_ANY_BITS)
            phase->keep[side] = UINT64_MAX, phase->set[side] = 0;
    }
}

// About two of the words that go into a sum are not zero. With more, the largest product would
// always hide the way in which the others are aligned and rounded.
static void choose_directed_operands(const struct product *product, uint64_t seed, enum style style,
                                     struct matrix_table *table, struct matrix_phase *phase) {
    const enum sum_class kind = style == STYLE_ALIGNMENT      ? SUM_ALIGNMENT
                                : style == STYLE_CANCELLATION ? SUM_CANCELLATION
                                                              : SUM_EXTREMES;
    classes_sum_of_products(product->operand, product->sum, kind, &(struct choices){seed},
                            table->words[0], table->words[1], MATRIX_TABLE_WORDS);
    phase->density = (2U << 16) * elements_in_word(product->operand) / product->depth;
}

static uint32_t results_of_a_step(const struct product *product) {
    return PRODUCT_WORDS * 32 / product->sum->bits;
}

static void expect_whole_sums(struct expectation *expected, const struct product *product,
                              int64_t sum) {
    const uint64_t bits = whole_number(product->sum, sum);
    struct bundle bundle = {0};
    for (uint32_t word = 0; word < PRODUCT_WORDS; word++)
        bundle_add(&bundle, (uint32_t)(bits >> word * 32 % product->sum->bits));
    for (uint32_t lane = 0; lane < expected->warp_size; lane++)
        expect_spot_check(expected, lane, bundle.sum, 0);
}

// `variant` is the row and, above its 16 bits, the steps of each phase that has more than one.
static void reference(struct expectation *expected) {
    const struct product *product = &products[expected->variant & 0xffff];
    const size_t bytes =
        MATRIX_TABLES * sizeof(struct matrix_table) + expected->steps * sizeof(struct matrix_phase);
    struct matrix_table *tables =
        (struct matrix_table *)expect_inputs(expected, bytes / sizeof(uint64_t));
    struct matrix_phase *phases = (struct matrix_phase *)(tables + MATRIX_TABLES);
    expected->results_each = results_of_a_step(product);
    for (uint32_t number = 0; number < expected->steps; number++) {
        const uint64_t seed = draw(expected->seed, 0, number);
        const enum style style = number < STYLE_RANDOM ? number : STYLE_RANDOM;
        struct matrix_phase *phase = &phases[number];
        EXPECT_CASE(expected, "%s, %s, phase %u", product->name, style_names[style], number);
        if (style == STYLE_WHOLE) {
            expect_units_agree(expected, 1);
            expect_whole_sums(expected, product, choose_whole_numbers(product, seed, phase));
            continue;
        }
        if (style <= STYLE_EXTREMES)
            choose_directed_operands(product, seed, style, &tables[number - 1], phase);
        else
            choose_operands(product, seed, style, phase);
        phase->steps = style < STYLE_DENSE ? 1 : expected->variant >> 16;
        expect_units_agree(expected, phase->steps);
    }
}

// The row's steps in a quick round. If an earlier row does the same work faster on this GPU, this
// one runs only briefly, to show that its instruction works.
static uint32_t quick_steps_of(const struct device_traits *traits, const struct product *product) {
    for (const struct product *earlier = products; earlier < product; earlier++)
        if (earlier->operand == product->operand && strcmp(earlier->rate, product->rate) == 0 &&
            has_feature(traits, earlier->needs))
            return product->quick_steps < BRIEF_STEPS ? product->quick_steps : BRIEF_STEPS;
    return product->quick_steps;
}

static void plan_product(struct plan *plan, uint32_t row) {
    const struct product *product = &products[row];
    const uint32_t slowness = product->sum->bits == 64 ? plan->traits->platform.double_slowness : 1;
    const uint32_t steps = plan_steps(
        plan, (plan_is_full(plan) ? product->full_steps : quick_steps_of(plan->traits, product)) /
                  slowness);
    // Short phases give more bands, and long ones spend less on filling the pools.
    const uint32_t each = steps / 8 < 1                  ? 1
                          : steps / 8 < MOST_PHASE_STEPS ? steps / 8
                                                         : MOST_PHASE_STEPS;
    const uint32_t phases = STYLE_DENSE + (steps + each - 1) / each;

    struct kernel_test test = saturating_test(plan, matrix_volume_kernel, reference);
    test.variant = each << 16 | row;
    test.steps = phases > LEAST_PHASES ? phases : LEAST_PHASES;
    test.rate = product->rate;
    test.operations = 2.0 * (STYLE_DENSE + (test.steps - STYLE_DENSE) * each) *
                      results_of_a_step(product) * product->depth;
    plan_add_times(plan, test, FULL_TESTS);
}

static void plan_matrix_volume(struct plan *plan) {
    for (uint32_t row = 0; products[row].name; row++)
        if (has_feature(plan->traits, products[row].needs))
            plan_product(plan, row);
    if (plan->count == 0)
        plan->unsupported = "this GPU has no matrix units that the probe can drive";
}

const struct probe matrix_volume_probe = {.plan = plan_matrix_volume, .is_new = true};
