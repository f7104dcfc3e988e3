// Operands for conversions: ties and sticky bits at each place where the result may end, and each
// exponent near the ends of its range.

#include "probes/classes/classes.h"

// `width` bits, of which rounding drops the last `dropped`. Those are nothing, or exactly half of a
// last place, or differ from either by a single bit.
static uint64_t near_tie(int width, int dropped, struct choices *choices) {
    dropped = clamped(dropped, 0, width);
    const uint64_t kept = shifted_right(bit_pattern(choices, width - dropped), -dropped);
    const uint64_t tail = one_in(choices, 3) ? 0 : with_length(0, dropped);
    const uint64_t sticky = single_bit(choices, dropped - 1);
    return kept | ((tail + sticky * (uint64_t)between(choices, -1, 1)) & ones_below(dropped));
}

static uint64_t integer_to_convert(const struct number_format *from, const struct number_format *to,
                                   struct choices *choices) {
    const int length = between(choices, 0, (int)from->bits);
    const int kept = to->fraction_bits ? precision_of(to) : length;
    const uint64_t magnitude = with_length(near_tie(length, length - kept, choices), length);
    return (one_in(choices, 2) ? magnitude : -magnitude) & low_ones(from->bits);
}

// An unbiased exponent in `to`'s range, among its subnormals, or where it overflows.
static int exponent_for_real(const struct number_format *to, struct choices *choices) {
    const int least = 1 - number_bias(to), most = top_exponent(to) - number_bias(to);
    return one_in(choices, 3)   ? between(choices, least, most)
           : one_in(choices, 3) ? between(choices, most, most + 2)
                                : between(choices, least - precision_of(to) - 1, least);
}

static uint64_t real_to_convert(const struct number_format *from, const struct number_format *to,
                                struct choices *choices) {
    const int width = (int)from->fraction_bits;
    int exponent, kept;       // the result's bits after its leading one
    if (one_in(choices, 8)) { // some formats, such as TF32, hide in a wider one
        exponent = between(choices, -width, top_exponent(from)) - number_bias(from);
        kept = between(choices, 0, width);
    } else if (to == from || to->fraction_bits == 0) {
        kept = exponent = between(choices, -2, to == from ? width + 1 : (int)to->bits);
    } else {
        exponent = exponent_for_real(to->bits < from->bits ? to : from, choices);
        kept = (int)to->fraction_bits + clamped(exponent + number_bias(to) - 1, -width, 0);
    }
    return number_from_parts(from, exponent + number_bias(from),
                             near_tie(width, width - kept, choices));
}

uint64_t classes_conversion(const struct number_format *from, const struct number_format *to,
                            struct choices *choices) {
    if (from->fraction_bits == 0)
        return integer_to_convert(from, to, choices);
    const uint64_t sign = random_bits(choices) & sign_bit(from);
    return sign | (one_in(choices, 8) ? special_number(from, choices)
                                      : real_to_convert(from, to, choices));
}
