#include "probes/instructions/table.h"

#include <fenv.h>

#include "common/macros.h"
#include "probes/instructions/formulas.h"
#include "probes/instructions/narrow.h"
#include "probes/instructions/operands.h"

// One packed element of each operand: as bits, as a signed integer, and as the value that it
// encodes.
struct operand_values {
    uint64_t bits[OPERANDS];
    int64_t whole[OPERANDS];
    long double value[OPERANDS];
    uint32_t part;
};

#define UNUSED __attribute__((unused))

static long double evaluate_formula(size_t row, const struct operand_values *in) {
    UNUSED const uint64_t a = in->bits[0], b = in->bits[1], c = in->bits[2];
    UNUSED const int64_t i = in->whole[0], j = in->whole[1], k = in->whole[2];
    UNUSED const long double x = in->value[0], y = in->value[1], z = in->value[2];
    UNUSED const uint32_t part = in->part;
    enum { ROWS_START = __COUNTER__ + 1 };
// Two rows may have the same formula, and integer division is meant to truncate.
// NOLINTBEGIN(bugprone-branch-clone,bugprone-integer-division)
#define INSTRUCTION(needs, circuit, name, R, A, B, C, accuracy, formula, ...)                      \
    case __COUNTER__ - ROWS_START:                                                                 \
        return (long double)(formula);
    // NOLINTEND(bugprone-branch-clone,bugprone-integer-division)
    switch (row) {
#include INSTRUCTION_TABLE
    }
#undef INSTRUCTION
    abort();
}

#define NEAREST (FE_TONEAREST, 0)
#define TO_ZERO (FE_TOWARDZERO, 0)
#define DOWN (FE_DOWNWARD, 0)
#define UP (FE_UPWARD, 0)
#define EXACT NEAREST
#define ULPS(count) (FE_TONEAREST, count)
#define BOTH(rounding, tolerance) rounding, tolerance

const struct instruction instructions[] = {
#define INSTRUCTION(needs, circuit, name, R, A, B, C, accuracy, ...)                               \
    {name,         FEATURE_##needs, CIRCUIT_##circuit, KIND_##R, {KIND_##A, KIND_##B, KIND_##C},   \
     BOTH accuracy},
#include INSTRUCTION_TABLE
};

const size_t instruction_count = ARRAY_SIZE(instructions);

static struct operand_values values_of(const struct instruction *row, const uint64_t *operands,
                                       uint32_t part) {
    struct operand_values values = {.part = part};
    for (size_t i = 0; i < OPERANDS; i++) {
        const struct operand_traits *traits = &operand_traits[row->operands[i]];
        const uint64_t bits = values.bits[i] = operand_part(row->operands[i], operands[i], part);
        values.whole[i] = extended(bits, traits->format->bits);
        values.value[i] = traits->format->fraction_bits   ? number_decode(traits->format, bits)
                          : traits->range == RANGE_SIGNED ? (long double)values.whole[i]
                                                          : (long double)bits;
    }
    return values;
}

// A real that becomes an integer stops at the ends of its range. Integer arithmetic wraps.
static uint64_t encode(const struct instruction *row, long double value) {
    const struct operand_traits *traits = &operand_traits[row->result];
    const uint64_t all = low_ones(traits->format->bits);
    if (traits->format->fraction_bits)
        return number_encode(traits->format, value);
    if (operand_traits[row->operands[0]].format->fraction_bits) {
        const long double most = traits->range == RANGE_SIGNED ? all / 2 : all;
        value = fminl(fmaxl(rintl(value), traits->range == RANGE_SIGNED ? -most - 1 : 0), most);
    }
    return (value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value) & all;
}

uint64_t instruction_result(const struct instruction *row, const uint64_t operands[OPERANDS]) {
    const struct operand_traits *traits = &operand_traits[row->result];
    uint64_t result = 0;
    fesetround(row->rounding);
    for (uint32_t part = 0; part < traits->parts; part++) {
        const struct operand_values values = values_of(row, operands, part);
        result |= encode(row, evaluate_formula((size_t)(row - instructions), &values))
                  << part * traits->format->bits;
    }
    fesetround(FE_TONEAREST);
    return result;
}
