// The operands of the instruction table: what each kind's bits mean, and pools of them.
#pragma once

#include "kernels/instructions.h"
#include "probes/numbers.h"

// The range of operands for which the host checks results. Within it no result is a NaN, and
// approximate instructions have a bounded error in ULPs.
enum operand_range {
    RANGE_UNSIGNED, // any integer but 0 and all ones
    RANGE_SIGNED,   // the same; of reals, from a quarter to 8, of either sign
    RANGE_BELOW_32,
    RANGE_ABOVE_2, // and below 64
    RANGE_BELOW_1, // and above a quarter
};

struct operand_traits {
    const struct number_format *format;
    uint32_t parts;
    enum operand_range range;
};

extern const struct operand_traits operand_traits[KIND_COUNT];

enum operand_section {
    SECTION_IN_RANGE,
    SECTION_MODERATE, // reals within 2^±16; integers of every length
    SECTION_ANY,      // neighbours have like exponents
    SECTION_EDGES,    // zeros, subnormals, extremes, infinities and NaNs
    SECTIONS,
};

// Fills each kind's sections, in a pool of OPERAND_POOL_WORDS.
void operands_fill(uint64_t *pool, uint64_t seed);

// Fills a section after those, the `number`th, with directed operands for a conversion. Returns
// where it starts.
uint16_t operands_fill_for_conversion(uint64_t *pool, uint64_t seed, uint32_t number,
                                      enum operand_kind from, enum operand_kind to);

uint16_t operands_section_start(enum operand_kind kind, enum operand_section section);

// The bits that may be changed at random without leaving the section.
uint64_t operands_random_mask(enum operand_kind kind, enum operand_section section);

uint64_t operand_part(enum operand_kind kind, uint64_t bits, uint32_t part);
