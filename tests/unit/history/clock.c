// Steps of the wall clock change the labels of entries, and nothing else.
#include "fixture.h"

#define TODAY (20000 * DAY)

static void add_pass(int64_t at, int64_t seed, int64_t retention) {
    const struct gpu_identity gpu = card_in_slot('a', 0);
    struct history_entry entry = entry_for(ENTRY_ROUND, &gpu, at);
    entry.round = (struct round_entry){.outcome = OUTCOME_PASS, .seed = seed};
    add_and_prune(&entry, retention);
}

// Each round's seed is its place in `times` and `labels`.
static void order_and_pruning_follow_true_time_and_a_window_the_labels(void **state) {
    (void)state;
    enum { ROUNDS = 300 };
    static const int64_t errors[] = {0, 0, -HOUR, HOUR, -365 * DAY, 365 * DAY, 10 * SECOND};
    const int64_t retention = 12 * HOUR;
    unsigned seed = 5;
    int64_t times[ROUNDS], labels[ROUNDS];
    for (int last = 0; last < ROUNDS; last++) {
        if (rand_r(&seed) % 6 == 0)
            clock_error = errors[(size_t)rand_r(&seed) % ARRAY_SIZE(errors)];
        times[last] = (last ? times[last - 1] : TODAY) + (1 + rand_r(&seed) % 10) * MINUTE;
        labels[last] = times[last] + clock_error;
        add_pass(times[last], last, retention);

        const int64_t middle = labels[rand_r(&seed) % (last + 1)];
        const struct window window =
            last % 3 ? (struct window){middle - HOUR, middle + 2 * HOUR} : ALWAYS;
        json_auto_t *found = list("rounds", "", window, ROUNDS);
        size_t matched = 0;
        for (int i = last; i >= 0 && times[i] >= times[last] - retention; i--) {
            if (labels[i] < window.since || labels[i] > window.until)
                continue;
            const json_t *round = json_array_get(found, matched++);
            assert_int_equal(count_at(round, "seed"), i);
            assert_int_equal(count_at(round, "unix_microseconds"), labels[i]);
        }
        assert_int_equal(json_array_size(found), matched);
    }
}

// As when the stored verdicts, which carry the steady clock over reboots, are lost or replaced.
static void a_jump_of_the_steady_clock_deletes_and_reorders_nothing(void **state) {
    (void)state;
    static const int64_t jumps[] = {0, 365 * DAY, -365 * DAY, 0};
    for (int64_t i = 0; i < (int64_t)ARRAY_SIZE(jumps); i++) {
        clock_error = -jumps[i];
        add_pass(TODAY + i * MINUTE + jumps[i], i, DAY);
        json_auto_t *found = list("rounds", "", ALWAYS, 10);
        assert_int_equal(json_array_size(found), i + 1);
        assert_int_equal(count_at(json_array_get(found, 0), "seed"), i);
    }
}

static void a_wrong_clock_at_the_upgrade_deletes_nothing(void **state) {
    (void)state;
    add_pass(TODAY, 1, DAY);
    sql_run_script(&sql, "DELETE FROM clock");
    clock_error = 365 * DAY;
    add_pass(TODAY + MINUTE, 2, DAY);
    assert_int_equal(count("rounds", ""), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(order_and_pruning_follow_true_time_and_a_window_the_labels),
        TEST(a_jump_of_the_steady_clock_deletes_and_reorders_nothing),
        TEST(a_wrong_clock_at_the_upgrade_deletes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
