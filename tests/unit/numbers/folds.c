// No bit that is flipped once, twice or always, or is stuck, leaves a bundle or a digest as it was.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "kernels/contract.h"

enum { WORDS = 256, SAMPLES = 12 };

static uint64_t bundled(const uint32_t *words) {
    struct bundle bundle = {0};
    for (uint32_t i = 0; i < WORDS; i++)
        bundle_add(&bundle, words[i]);
    return bundle.sum;
}

// Random words, and the kinds that provoke carries: all zeros, all ones, and one word throughout.
static void make_words(uint32_t sample, uint32_t words[WORDS]) {
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = sample < 2 ? 0 - sample : (uint32_t)draw(sample, 0, sample < 4 ? 0 : i);
}

static void any_one_or_two_flips_of_a_bit_change_a_bundle(void **state) {
    (void)state;
    uint32_t words[WORDS];
    for (uint32_t sample = 0; sample < SAMPLES; sample++) {
        make_words(sample, words);
        const uint64_t right = bundled(words);
        for (uint32_t bit = 1; bit; bit <<= 1) {
            const uint32_t first = (uint32_t)(draw(sample, 1, bit) % WORDS);
            words[first] ^= bit;
            for (uint32_t second = 0; second < WORDS; second++) {
                words[second] ^= second == first ? 0 : bit;
                assert_int_not_equal(bundled(words), right);
                words[second] ^= second == first ? 0 : bit;
            }
            words[first] ^= bit;
        }
    }
}

static void a_bit_that_is_stuck_or_often_flipped_changes_a_bundle(void **state) {
    (void)state;
    uint32_t words[WORDS], wrong[WORDS];
    for (uint32_t sample = 0; sample < 20 * SAMPLES; sample++)
        for (uint32_t bit = 1; bit; bit <<= 1)
            for (int manner = 0; manner < 4; manner++) {
                make_words(sample, words);
                for (uint32_t i = 0; i < WORDS; i++) {
                    const uint32_t sometimes = draw(sample, 2, i) % (2 + sample % 64) ? 0 : bit;
                    const uint32_t ways[] = {words[i] | bit, words[i] & ~bit, words[i] ^ bit,
                                             words[i] ^ sometimes};
                    wrong[i] = ways[manner];
                }
                assert_int_equal(bundled(wrong) == bundled(words),
                                 memcmp(wrong, words, sizeof words) == 0);
            }
}

static void flips_of_neighbouring_bits_in_any_two_words_change_a_bundle(void **state) {
    (void)state;
    uint32_t words[WORDS];
    for (uint32_t sample = 0; sample < SAMPLES; sample++) {
        make_words(sample, words);
        const uint64_t right = bundled(words);
        for (uint32_t bit = 1; bit << 1; bit <<= 1)
            for (uint32_t pair = 0; pair < BUNDLE_GROUP * BUNDLE_GROUP; pair++) {
                uint32_t wrong[WORDS];
                memcpy(wrong, words, sizeof wrong);
                wrong[pair / BUNDLE_GROUP] ^= bit;
                wrong[pair % BUNDLE_GROUP] ^= bit << 1;
                assert_int_not_equal(bundled(wrong), right);
            }
    }
}

static void the_same_two_flips_in_every_word_change_a_bundle(void **state) {
    (void)state;
    uint32_t words[WORDS];
    for (uint32_t sample = 0; sample < SAMPLES; sample++)
        for (uint32_t pair = 0; pair < 32 * 32; pair++) {
            make_words(sample, words);
            const uint64_t right = bundled(words);
            for (uint32_t i = 0; i < WORDS; i++)
                words[i] ^= 1U << pair / 32 | 1U << pair % 32;
            assert_int_not_equal(bundled(words), right);
        }
}

static void two_flips_of_a_bit_change_a_digest(void **state) {
    (void)state;
    enum { VALUES = 66 };
    for (uint32_t seed = 0; seed < SAMPLES; seed++)
        for (uint64_t bit = 1; bit; bit <<= 1)
            for (uint32_t second = 1; second < VALUES; second++) {
                uint64_t right = digest_start(seed), wrong = right;
                for (uint32_t i = 0; i < VALUES; i++) {
                    right = digest_fold(right, draw(seed, 0, i));
                    wrong = digest_fold(wrong, draw(seed, 0, i) ^ (i && i != second ? 0 : bit));
                }
                assert_int_not_equal(wrong, right);
            }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_one_or_two_flips_of_a_bit_change_a_bundle),
        cmocka_unit_test(a_bit_that_is_stuck_or_often_flipped_changes_a_bundle),
        cmocka_unit_test(flips_of_neighbouring_bits_in_any_two_words_change_a_bundle),
        cmocka_unit_test(the_same_two_flips_in_every_word_change_a_bundle),
        cmocka_unit_test(two_flips_of_a_bit_change_a_digest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
