// Generates the operands of the arithmetic_volume probe, as bit patterns. Kernels and the host
// share this code, so both get the same operands.
#pragma once

#include "kernels/contract.h"
#include "platforms/chip.h"

enum volume_type { VOLUME_FLOAT, VOLUME_DOUBLE, VOLUME_HALVES, VOLUME_INTEGER, VOLUME_TYPES };

// A step multiplies some rows of numbers by VOLUME_COLUMNS others, and adds one of VOLUME_ADDENDS.
// More rows spread the cost of generating operands, but they must all fit in registers.
enum { VOLUME_COLUMNS = 16, VOLUME_ADDENDS = 8 };
#define VOLUME_RESULTS(type) (((type) == VOLUME_DOUBLE ? 16U : +VOLUME_ROWS) * VOLUME_COLUMNS)

// Within a run of this many steps only the first factor changes, because regenerating all operands
// costs a third of a step.
enum { VOLUME_RUN_STEPS = 16 };

// The format of the numbers that are packed into one word. An integer has only fraction bits.
struct volume_layout {
    uint32_t exponent_bits, fraction_bits;
    uint64_t copies; // multiplying by this repeats a number across the word
};

HOST_AND_DEVICE struct volume_layout volume_layout_of(enum volume_type type) {
    const struct volume_layout layouts[] = {{8, 23, 1}, {11, 52, 1}, {5, 10, 0x10001}, {0, 32, 1}};
    return layouts[type];
}

HOST_AND_DEVICE uint64_t volume_signs(struct volume_layout layout) {
    return layout.copies << (layout.exponent_bits + layout.fraction_bits);
}

HOST_AND_DEVICE uint64_t volume_fractions(struct volume_layout layout, uint32_t without_top) {
    return layout.copies * (((uint64_t)1 << (layout.fraction_bits - without_top)) - 1);
}

HOST_AND_DEVICE uint64_t volume_exponents(struct volume_layout layout, uint32_t biased) {
    return layout.copies * biased << layout.fraction_bits;
}

// How many exponents normal numbers have. Biased, they run from 1 to this count.
HOST_AND_DEVICE uint32_t volume_exponent_count(struct volume_layout layout) {
    return (1U << layout.exponent_bits) - 2;
}

// Operands for which a·b + c has the given biased exponent, whatever `random` is: the significands'
// product is from 1.125 to 1.5625, and c is less than an eighth.
HOST_AND_DEVICE void volume_operands_for_exponent(struct volume_layout layout, uint64_t random,
                                                  uint32_t biased, uint64_t operands[3]) {
    const uint32_t bias = volume_exponent_count(layout) / 2;
    const uint32_t least = biased > bias ? biased - bias : 1;
    const uint32_t first = least + ((uint32_t)(random >> 40 & 0xffff) * bias >> 16);
    const uint64_t signs = volume_signs(layout),
                   eighth = layout.copies << layout.fraction_bits >> 3;
    const uint64_t second = random * 0x9e3779b97f4a7c15U, third = random >> 32 | random << 32;
    operands[0] =
        (random & (signs | volume_fractions(layout, 3))) | eighth | volume_exponents(layout, first);
    operands[1] = (second & (signs | volume_fractions(layout, 2))) |
                  volume_exponents(layout, biased + bias - first);
    operands[2] = biased > 4 ? (third & (signs | volume_fractions(layout, 0))) |
                                   volume_exponents(layout, biased - 4)
                             : third & (signs | volume_fractions(layout, 3));
}

enum volume_role { ROLE_FIRST, ROLE_SECOND, ROLE_ADDEND, ROLES };

// What one thread's operands have in common in a run of steps: a band of four exponents for each
// role, and fractions that are random, sparse or dense.
struct volume_run {
    uint64_t scale, offset;
    uint64_t keep, set[ROLES];
};

// Picks the exponent band of each operand. The addend is usually near the product, so that both
// affect the sum and often cancel; sometimes it is up to a significand's width away.
HOST_AND_DEVICE void volume_choose_bands(struct volume_layout layout, uint32_t choice,
                                         struct volume_run *run) {
    const int32_t top = (1 << layout.exponent_bits) - 8, bias = top / 2 + 3;
    const int32_t addend = (int32_t)(choice & 0xfff) * (top + 4) >> 12;
    const int32_t first = (int32_t)(choice >> 12 & 0x3ff) * (top + 4) >> 10 & ~3;
    const int32_t far = ((int32_t)(choice >> 22 & 63) - 32) * (int32_t)layout.fraction_bits / 32;
    const int32_t second = addend + bias - first + (choice >> 28 & 3 ? 0 : far);
    const int32_t bands[] = {first, second < 0 ? 0 : second > top ? top : second, addend};
    for (int role = 0; role < ROLES; role++)
        run->set[role] |= volume_exponents(layout, (uint32_t)bands[role] & ~3U);
    run->keep |= volume_signs(layout) | volume_exponents(layout, 3);
}

HOST_AND_DEVICE struct volume_run volume_choose(struct volume_layout layout, uint64_t seed,
                                                uint32_t number, uint32_t thread) {
    const uint64_t scale = draw(seed, number, thread), offset = digest_fold(scale, seed);
    const uint64_t third = digest_fold(offset, seed), few = third & scale >> 7 & offset >> 11;
    const uint32_t choice = (uint32_t)(third >> 32);
    const uint64_t fractions = volume_fractions(layout, 0);
    const uint64_t ones = choice >> 30 == 0 ? fractions & ~few : 0;
    struct volume_run run = {
        scale, offset, choice >> 30 == 1 ? fractions & few : fractions, {ones, ones, ones}};
    if (layout.exponent_bits > 0)
        volume_choose_bands(layout, choice, &run);
    return run;
}

HOST_AND_DEVICE uint64_t volume_operand(const struct volume_run *run, enum volume_role role,
                                        uint32_t number) {
    return ((run->scale * draw(1, role, number) + run->offset) & run->keep) | run->set[role];
}

// Advances the generator, so that later calls of volume_operand() give new values.
HOST_AND_DEVICE void volume_advance(struct volume_run *run) {
    run->scale = run->scale * 0x5851f42d4c957f2dU + 0x14057b7ef767814fU;
}
