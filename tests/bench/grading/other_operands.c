// gpuvet-other-operands KIND FORMAT SEED COUNT: vectors to compare gpuvet's with.
//
//   gaussian   a matrix product of normally distributed numbers
//   gpu-burn   a matrix product of numbers from 0 to 10 in steps of 0.00001, as gpu-burn makes
//   random     random bits, rounded to nearest
//   modes      random bits in random rounding modes
//   directed   gpuvet's own classes in random rounding modes, for long runs

#include <math.h>

#include "kernels/contract.h"
#include "probes/classes/classes.h"
#include "tests/bench/grading/vectors.h"

enum { PRODUCTS_IN_A_SUM = 8192 };

static double gaussian(struct choices *choices) {
    const double radius = sqrt(-2 * log((double)((random_bits(choices) >> 11) + 1) * 0x1p-53));
    return radius * cos((double)random_bits(choices) * 0x1p-63 * M_PI);
}

static double up_to_ten(struct choices *choices) {
    return between(choices, 0, 999999) / 1e5;
}

static void write_products(const struct number_format *format, struct choices *choices,
                           uint64_t count, double (*element)(struct choices *)) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t a = number_encode(format, element(choices));
        const uint64_t b = number_encode(format, element(choices));
        const uint64_t c = i % PRODUCTS_IN_A_SUM ? sum : 0;
        write_vector(format->bits, (uint64_t[]){a, b, c}, ROUND_NEAREST);
        sum = number_fma(format, a, b, c);
    }
}

static void random_operands(const struct number_format *format, struct choices *choices,
                            uint64_t operands[3]) {
    for (int i = 0; i < 3; i++)
        operands[i] = random_bits(choices) & low_ones(format->bits);
}

static void write_cases(const struct number_format *format, struct choices *choices, uint64_t count,
                        __typeof__(random_operands) *choose, enum rounding last) {
    for (uint64_t i = 0; i < count; i++) {
        uint64_t operands[3];
        choose(format, choices, operands);
        write_vector(format->bits, operands, between(choices, ROUND_NEAREST, (int)last));
    }
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(EX_USAGE, "give KIND, FORMAT, SEED and COUNT");
    const char *kind = argv[1];
    const struct number_format *format = parse_format(argv[2]);
    struct choices choices = {draw(parse_number("SEED", argv[3], UINT64_MAX), 0, 0)};
    const uint64_t count = parse_number("COUNT", argv[4], UINT64_MAX);
    if (strcmp(kind, "gaussian") == 0)
        write_products(format, &choices, count, gaussian);
    else if (strcmp(kind, "gpu-burn") == 0)
        write_products(format, &choices, count, up_to_ten);
    else if (strcmp(kind, "random") == 0)
        write_cases(format, &choices, count, random_operands, ROUND_NEAREST);
    else if (strcmp(kind, "modes") == 0)
        write_cases(format, &choices, count, random_operands, ROUND_UP);
    else if (strcmp(kind, "directed") == 0)
        write_cases(format, &choices, count, classes_multiply_add, ROUND_UP);
    else
        errx(EX_USAGE, "KIND must be gaussian, gpu-burn, random, modes or directed, not '%s'",
             kind);
    return finish_vectors();
}
