// Directed operands, from the classes that any arithmetic unit has to handle and that random bits
// almost never reach: subnormals of each length, each alignment, cancellation to each depth, ties,
// sticky bits, long carries, overflow, infinities and NaNs. Only integer arithmetic makes them.
#pragma once

#include "probes/classes/choices.h"

// The bits of a, b and c for a·b + c in a floating-point format.
void classes_multiply_add(const struct number_format *format, struct choices *choices,
                          uint64_t operands[3]);

// The same for factors of 32 bits and an addend of 64.
void classes_integer_multiply_add(struct choices *choices, uint64_t operands[3]);

// A number to convert. Where `to` is `from`, it is to be rounded to a whole number.
uint64_t classes_conversion(const struct number_format *from, const struct number_format *to,
                            struct choices *choices);

enum sum_class { SUM_ALIGNMENT, SUM_CANCELLATION, SUM_EXTREMES };

// Fills two arrays with packed numbers, for sums of a few products of one from each.
void classes_sum_of_products(const struct number_format *operand, const struct number_format *sum,
                             enum sum_class kind, struct choices *choices, uint64_t *first,
                             uint64_t *second, uint32_t words);
