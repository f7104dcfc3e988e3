// How the timeline folds entries and puts them into words.
#include "fixture.h"

#define TIMELINE(since) list("timeline", "", (struct window){since, NEVER}, 1000)

static void a_finding_has_one_title_and_says_how_it_ended(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0), moved = card_in_slot('a', 1);
    add_command(&gpu, 0, EVENT_HOLD, "job");
    add_finding(&gpu, MINUTE, "wrong_result", MINUTE, NULL);
    add_event(&gpu, MINUTE + 1, EVENT_STATE, REASON_WRONG_RESULT, "why");
    add_finding(&moved, 4 * MINUTE, "wrong_result", MINUTE, "clear");
    const struct history_query query = {.window = ALWAYS, .limit = 9, .only = 1U << LIST_TIMELINE};
    assert_column(ask("findings", &query), "kind", "");
    assert_column(ask("timeline", &query), "event",
                  "closed|card_in|card_out|failed|opened|hold|card_in");
    assert_column(TIMELINE(1), "title", "Card in|Card out|Wrong result");
    assert_column(TIMELINE(1), "note", "ended after 3 min: it was cleared");
    // Without its opening, the closing entry stands for the finding.
    assert_column(TIMELINE(2 * MINUTE), "title", "Wrong result|Card in|Card out");
    assert_column(TIMELINE(2 * MINUTE), "importance", "failure|notable|notable");
}

static void one_partitions_finding_does_not_end_with_anothers(void **state) {
    (void)state;
    struct gpu_identity first = card_in_slot('a', 0), second = first;
    TEXT_SET(second.id, "0000:01:00.1");
    add_finding(&first, SECOND, "hung", SECOND, NULL);
    add_finding(&second, 2 * SECOND, "hung", SECOND, NULL);
    add_finding(&first, 9 * SECOND, "hung", SECOND, "reboot");
    assert_column(TIMELINE(0), "note", "ended after 8 s: the node rebooted");
}

static void a_failed_state_has_a_title_only_if_no_finding_explains_it(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0);
    add_round(&gpu, 0, OUTCOME_PASS, 1);
    add_event(&gpu, SECOND, EVENT_STATE, REASON_CRASHED, "");
    add_finding(&gpu, HOUR, "hung", HOUR, NULL);
    add_event(&gpu, HOUR, EVENT_STATE, REASON_HUNG, "");
    assert_column(TIMELINE(1), "title", "Hung|Crashed");
    assert_column(TIMELINE(1), "importance", "notable|failure|failure");
}

static void a_flood_is_folded_and_a_fatal_event_of_its_name_is_not(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0);
    add_round(&gpu, 0, OUTCOME_PASS, 1);
    add_driver_event(&gpu, 1, "xid 154", SEVERITY_FATAL);
    for (int64_t i = 1; i <= 50; i++)
        add_driver_event(&gpu, i * SECOND, "xid 154", SEVERITY_APPLICATION);
    assert_column(TIMELINE(1), "importance", "notable|notable|notable|notable|notable|failure");
    assert_column(TIMELINE(1), "title", "Xid 154|Xid 154");
    assert_column(TIMELINE(1), "note",
                  "the latest of 50 in 49 s|and 45 more, back to 45 s earlier");
}

static void a_hold_of_many_gpus_is_one_item_but_for_those_in_trouble(void **state) {
    (void)state;
    for (int slot = 0; slot < 8; slot++) {
        const struct gpu_identity gpu = card_in_slot((char)('a' + slot % 4), slot % 4);
        add_round(&gpu, 0, OUTCOME_PASS, 1);
        add_event(&gpu, SECOND + slot, EVENT_HOLD, slot == 1 ? REASON_SLOW : REASON_OK, "job");
    }
    json_auto_t *items = TIMELINE(1);
    assert_int_equal(json_array_size(items), 2);
    assert_int_equal(count_at(json_array_get(items, 0), "count"), 4);
    assert_column(TIMELINE(1), "note", "the GPU was degraded (slow) then");
}

static void a_new_card_says_why_the_old_one_left(void **state) {
    (void)state;
    static const char *const notes[] = {
        "GPU-a left with no finding",
        "GPU-b left with reported (why) and missing (why)",
        "GPU-c had failed 59 min earlier (hung: no answer)",
    };
    const struct gpu_identity old[] = {card_in_slot('a', 0), card_in_slot('b', 1),
                                       card_in_slot('c', 2)};
    add_round(&old[0], SECOND, OUTCOME_PASS, 1);
    add_finding(&old[1], SECOND, "reported", SECOND, NULL);
    add_finding(&old[1], 2 * SECOND, "missing", 2 * SECOND, NULL);
    add_finding(&old[1], 3 * SECOND, "missing", 2 * SECOND, "other_card");
    add_finding(&old[2], SECOND, "hung", SECOND, NULL);
    add_event(&old[2], SECOND, EVENT_STATE, REASON_HUNG, "no answer");
    add_finding(&old[2], MINUTE, "hung", SECOND, "clear");
    for (int slot = 0; slot < 3; slot++) {
        const struct gpu_identity new = card_in_slot((char)('x' + slot), slot);
        add_round(&new, HOUR, OUTCOME_PASS, 1);
        assert_column(list("timeline", new.uuid, ALWAYS, 9), "note", notes[slot]);
        assert_column(list("timeline", new.uuid, ALWAYS, 9), "importance",
                      slot ? "warning" : "notable");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_finding_has_one_title_and_says_how_it_ended),
        TEST(one_partitions_finding_does_not_end_with_anothers),
        TEST(a_failed_state_has_a_title_only_if_no_finding_explains_it),
        TEST(a_flood_is_folded_and_a_fatal_event_of_its_name_is_not),
        TEST(a_hold_of_many_gpus_is_one_item_but_for_those_in_trouble),
        TEST(a_new_card_says_why_the_old_one_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
