// Checks that the matrix units multiply exactly. Operands are whole numbers times a power of two,
// so small that every partial sum fits the accumulator, whatever the order and the rounding.

#include <math.h>
#include <string.h>

#include "kernels/matrix.h"
#include "probes/numbers.h"
#include "probes/probe.h"

DECLARE_KERNEL(matrix);

// A sum has 32 products, so the bits of a wide and a narrow operand may total 17, with 2 to spare.
static const struct operand {
    const struct number_format *format;
    uint32_t wide_bits, narrow_bits;
    int lowest_scale, scales;
} operands[] = {
    [MATRIX_HALF] = {&half_format, 11, 6, -14, 19},
    [MATRIX_BFLOAT16] = {&bfloat16_format, 8, 8, -48, 96},
    [MATRIX_INT8] = {&int8_format, 7, 7, 0, 1},
};

struct matrix {
    int32_t elements[MATRIX_ELEMENTS];
    int scale;
};

// Generates matrix `number`. Matrices are multiplied in pairs, and successive pairs alternate which
// of the two has the wide elements.
static void choose_matrix(const struct expectation *expected, uint32_t number,
                          struct matrix *matrix) {
    const struct operand *operand = &operands[expected->variant];
    const uint32_t bits = number % 2 == number / 2 % 2 ? operand->wide_bits : operand->narrow_bits;
    const uint64_t scale =
        draw(expected->seed, number, MATRIX_ELEMENTS) % (uint64_t)operand->scales;
    matrix->scale = operand->lowest_scale + (int)scale;
    for (uint32_t i = 0; i < MATRIX_ELEMENTS; i++)
        matrix->elements[i] =
            (int32_t)(draw(expected->seed, number, i) % (2U << bits)) - (1 << bits);
}

static unsigned char *encode_matrix(const struct number_format *format, const struct matrix *matrix,
                                    unsigned char *bytes) {
    for (uint32_t i = 0; i < MATRIX_ELEMENTS; i++, bytes += format->bits / 8) {
        const int32_t element = matrix->elements[i];
        const uint64_t bits = format->fraction_bits
                                  ? number_encode(format, ldexp(element, matrix->scale))
                                  : (uint8_t)element;
        memcpy(bytes, &bits, format->bits / 8);
    }
    return bytes;
}

static void expect_product(struct expectation *expected, const struct matrix *rows,
                           const struct matrix *columns) {
    for (uint32_t at = 0; at < MATRIX_ELEMENTS; at++) {
        int32_t sum = 0;
        for (uint32_t k = 0; k < MATRIX_SIDE; k++)
            sum += 2 * rows->elements[at - at % MATRIX_SIDE + k] *
                   columns->elements[at % MATRIX_SIDE * MATRIX_SIDE + k];
        const uint64_t bits =
            expected->variant == MATRIX_INT8
                ? (uint32_t)sum
                : number_encode(&float_format, ldexp(sum, rows->scale + columns->scale));
        const uint32_t width = expected->warp_size;
        for (uint32_t thread = at % width; thread < expected->threads; thread += width)
            expect(expected, thread, bits);
    }
}

static void reference(struct expectation *expected) {
    const struct number_format *format = operands[expected->variant].format;
    const size_t words = (size_t)MATRIX_PRODUCTS * 2 * MATRIX_ELEMENTS * format->bits / 64;
    unsigned char *bytes = (unsigned char *)expect_inputs(expected, words);
    for (uint32_t product = 0; product < MATRIX_PRODUCTS; product++) {
        struct matrix rows, columns;
        choose_matrix(expected, 2 * product, &rows);
        choose_matrix(expected, 2 * product + 1, &columns);
        bytes = encode_matrix(format, &columns, encode_matrix(format, &rows, bytes));
        EXPECT_CASE(expected, "%s product %u", format->name, product);
        expect_product(expected, &rows, &columns);
    }
}

static void plan_matrix(struct plan *plan) {
    enum { WARPS = 4 }; // one for each of a unit's matrix cores
    const struct platform_traits *has = &plan->traits->platform;
    const bool supported[] = {[MATRIX_HALF] = has->matrix_half,
                              [MATRIX_BFLOAT16] = has->matrix_bfloat16,
                              [MATRIX_INT8] = has->matrix_int8};
    for (uint32_t operand = 0; operand < ARRAY_SIZE(operands); operand++)
        if (supported[operand])
            plan_add(plan,
                     (struct kernel_test){.kernel = matrix_kernel,
                                          .reference = reference,
                                          .block = along_x(WARPS * plan->traits->warp_size),
                                          .variant = operand,
                                          .shared_bytes = sizeof(float[WARPS][MATRIX_ELEMENTS])});
    if (plan->count == 0)
        plan->unsupported = "this GPU has neither tensor cores nor MFMA";
}

const struct probe matrix_probe = {.plan = plan_matrix};
