// The changes of card, driver and firmware that are worked out from GPUs' identities.
#include "fixture.h"

static void see(struct gpu_identity gpu, int64_t at) {
    add_round(&gpu, at, OUTCOME_PASS, 1);
}

#define CHANGES_SINCE(at) list("changes", "", (struct window){at, NEVER}, 100)

static void a_new_uuid_at_an_address_is_a_swap(void **state) {
    (void)state;
    see(card_in_slot('a', 0), 1);
    see(card_in_slot('a', 0), 2);
    see(card_in_slot('b', 0), 3);
    assert_column(CHANGES_SINCE(0), "message",
                  "GPU-b took the slot of GPU-a|GPU-a was replaced by GPU-b|GPU-a was found here");
    assert_column(CHANGES_SINCE(3), "from", "GPU-a|GPU-a");
    assert_column(CHANGES_SINCE(3), "to", "GPU-b|GPU-b");
}

static void a_card_at_another_address_has_moved_unless_that_is_a_partition(void **state) {
    (void)state;
    struct gpu_identity partition = card_in_slot('a', 0);
    see(partition, 1);
    TEXT_SET(partition.id, "0000:01:00.1");
    see(partition, 2);
    assert_column(CHANGES_SINCE(2), "kind", "card_in");
    see(card_in_slot('a', 1), 3);
    assert_column(CHANGES_SINCE(3), "kind", "card_in|card_out|card_out");
    assert_column(CHANGES_SINCE(3), "gpu", "0000:02:00.0|0000:01:00.1|0000:01:00.0");
}

static void an_unread_uuid_and_an_absent_card_change_nothing(void **state) {
    (void)state;
    struct gpu_identity unread = card_in_slot('a', 0), absent = card_in_slot('b', 0);
    see(unread, 1);
    struct history_entry entry = entry_for(ENTRY_ROUND, &absent, 2);
    entry.gpu_is_present = false;
    add(&entry);
    unread.uuid[0] = '\0';
    see(unread, 3);
    assert_column(CHANGES_SINCE(2), "kind", "");
}

static void a_version_changes_only_between_two_that_were_read(void **state) {
    (void)state;
    static const char *const versions[][2] = {{"", "f1"}, {"d1", ""}, {"", "f2"}, {"d2", "f2"}};
    struct gpu_identity gpu = card_in_slot('a', 0);
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        TEXT_SET(gpu.driver, versions[i][0]);
        TEXT_SET(gpu.firmware, versions[i][1]);
        see(gpu, (int64_t)i);
    }
    assert_column(CHANGES_SINCE(1), "kind", "driver|firmware");
    assert_column(CHANGES_SINCE(1), "message", "from d1 to d2|from f1 to f2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_new_uuid_at_an_address_is_a_swap),
        TEST(a_card_at_another_address_has_moved_unless_that_is_a_partition),
        TEST(an_unread_uuid_and_an_absent_card_change_nothing),
        TEST(a_version_changes_only_between_two_that_were_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
