#include "probes/instructions/operands.h"

#include <assert.h>

#include "common/macros.h"
#include "probes/classes/classes.h"

static_assert(KIND_COUNT * SECTIONS * OPERAND_SECTION_WORDS <= OPERAND_POOL_WORDS,
              "pool too small");

const struct operand_traits operand_traits[KIND_COUNT] = {
#define X(kind, type, format, parts, range) {&format##_format, parts, RANGE_##range},
    OPERAND_KINDS(X)
#undef X
};

static uint64_t integer_in(const struct operand_traits *traits, enum operand_section section,
                           uint64_t random) {
    const uint32_t bits = traits->format->bits;
    const uint64_t all = low_ones(bits), one_bit = (uint64_t)1 << (random >> 58) % bits;
    if (traits->range == RANGE_BELOW_32 && section != SECTION_EDGES)
        return random % 32;
    if (section == SECTION_MODERATE)
        return random & 1 ? (random >> 1) % one_bit : ~((random >> 1) % one_bit) & all;
    if (section == SECTION_EDGES) {
        const uint64_t edges[] = {0,           1,       all,         all / 2,
                                  all / 2 + 1, one_bit, one_bit - 1, all ^ one_bit};
        return edges[random % ARRAY_SIZE(edges)];
    }
    return 1 + random % (all - 1);
}

static uint64_t real_edge(const struct number_format *format, uint64_t random) {
    const uint64_t fraction = low_ones(format->fraction_bits), all = low_ones(format->bits - 1);
    const uint64_t infinity = all ^ fraction, one = (uint64_t)number_bias(format) * (fraction + 1);
    const uint64_t edges[] = {0,
                              1,
                              random >> 8 & fraction,
                              fraction,
                              fraction + 1,
                              one,
                              one - 1,
                              one + fraction / 2 + 1,
                              infinity - 1,
                              infinity,
                              all,
                              infinity | random >> 8};
    return edges[random % ARRAY_SIZE(edges)] & all;
}

static int exponent_in(const struct operand_traits *traits, enum operand_section section,
                       uint64_t random, uint32_t drift) {
    const struct number_format *format = traits->format;
    const uint32_t exponents = 1U << (format->bits - 1 - format->fraction_bits);
    const int bias = number_bias(format), reach = bias < 16 ? bias / 2 : 16;
    if (section == SECTION_ANY)
        return (int)(drift % exponents) - bias;
    if (section == SECTION_MODERATE)
        return (int)(random % (uint64_t)(2 * reach)) - reach;
    return traits->range == RANGE_ABOVE_2   ? 1 + (int)(random % 5)
           : traits->range == RANGE_BELOW_1 ? -2 + (int)(random % 2)
                                            : -2 + (int)(random % 5);
}

static uint64_t real_in(const struct operand_traits *traits, enum operand_section section,
                        uint64_t random, uint32_t drift) {
    const struct number_format *format = traits->format;
    const bool positive = section == SECTION_IN_RANGE && traits->range != RANGE_SIGNED;
    const uint64_t sign = positive ? 0 : random >> 63 << (format->bits - 1);
    if (section == SECTION_EDGES)
        return sign | real_edge(format, random);
    const int biased = exponent_in(traits, section, random >> 52, drift) + number_bias(format);
    return sign | (uint64_t)biased << format->fraction_bits |
           (random & low_ones(format->fraction_bits));
}

static uint64_t operand_in(enum operand_kind kind, enum operand_section section, uint64_t seed,
                           uint32_t word) {
    const struct operand_traits *traits = &operand_traits[kind];
    // Doubles have more exponents than a section has words, so each round takes other runs of them.
    const uint32_t run = traits->format->bits == 64 ? word / 16 : 0;
    const uint32_t drift = (uint32_t)draw(seed, ~0U, run) + 2 * word;
    uint64_t bits = 0;
    for (uint32_t part = 0; part < traits->parts; part++) {
        const uint64_t random = draw(seed, operands_section_start(kind, section) + part, word);
        bits |= (traits->format->fraction_bits ? real_in(traits, section, random, drift)
                                               : integer_in(traits, section, random))
                << part * traits->format->bits;
    }
    return bits;
}

uint16_t operands_section_start(enum operand_kind kind, enum operand_section section) {
    return (uint16_t)((kind * SECTIONS + section) * OPERAND_SECTION_WORDS);
}

void operands_fill(uint64_t *pool, uint64_t seed) {
    for (enum operand_kind kind = 0; kind < KIND_COUNT; kind++)
        for (enum operand_section section = 0; section < SECTIONS; section++)
            for (uint32_t word = 0; word < OPERAND_SECTION_WORDS; word++)
                pool[operands_section_start(kind, section) + word] =
                    operand_in(kind, section, seed, word);
}

uint16_t operands_fill_for_conversion(uint64_t *pool, uint64_t seed, uint32_t number,
                                      enum operand_kind from, enum operand_kind to) {
    const struct operand_traits *traits = &operand_traits[from];
    const uint32_t start = (KIND_COUNT * SECTIONS + number) * OPERAND_SECTION_WORDS;
    assert(start < OPERAND_POOL_WORDS);
    struct choices choices = {draw(seed, start, 0)};
    for (uint64_t *word = pool + start; word < pool + start + OPERAND_SECTION_WORDS; word++) {
        *word = 0;
        for (uint32_t part = 0; part < traits->parts; part++)
            *word |= classes_conversion(traits->format, operand_traits[to].format, &choices)
                     << part * traits->format->bits;
    }
    return (uint16_t)start;
}

static uint64_t random_mask_of_part(const struct operand_traits *traits,
                                    enum operand_section section) {
    const struct number_format *format = traits->format;
    const uint64_t sign = (uint64_t)1 << (format->bits - 1);
    if (section == SECTION_EDGES)
        return format->fraction_bits ? sign : 0;
    if (format->fraction_bits)
        return sign | low_ones(format->fraction_bits + 2);
    return traits->range == RANGE_BELOW_32 ? 31
                                           : low_ones(section == SECTION_ANY ? format->bits : 4);
}

uint64_t operands_random_mask(enum operand_kind kind, enum operand_section section) {
    const struct operand_traits *traits = &operand_traits[kind];
    uint64_t random_mask = 0;
    for (uint32_t part = 0; part < traits->parts && section != SECTION_IN_RANGE; part++)
        random_mask |= random_mask_of_part(traits, section) << part * traits->format->bits;
    return random_mask;
}

uint64_t operand_part(enum operand_kind kind, uint64_t bits, uint32_t part) {
    const struct operand_traits *traits = &operand_traits[kind];
    return bits >> part % traits->parts * traits->format->bits & low_ones(traits->format->bits);
}
