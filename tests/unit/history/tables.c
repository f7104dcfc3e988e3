#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "daemon/history_tables.h"

#define SECOND INT64_C(1000000)
#define FOR_EVER (1000000 * SECOND)

static sqlite3 *db;

static int set_up(void **state) {
    (void)state;
    return sqlite3_open(":memory:", &db) || history_tables_prepare(db, &(int){0});
}

static int tear_down(void **state) {
    (void)state;
    return sqlite3_close(db);
}

static struct gpu_identity card_in_slot(char card, int slot) {
    struct gpu_identity gpu = {.index = slot};
    TEXT_FORMAT(gpu.id, "0000:%02x:00.0", slot + 1);
    TEXT_FORMAT(gpu.uuid, "GPU-%c", card);
    return gpu;
}

static int add_entry(struct history_entry *entry, int64_t retention) {
    struct history_entries entries = STAILQ_HEAD_INITIALIZER(entries);
    STAILQ_INSERT_TAIL(&entries, entry, link);
    const int result = history_tables_add(db, &entries, retention);
    history_entry_free(entry);
    return result;
}

static int add_round(struct gpu_identity gpu, int64_t at, json_int_t seed, int64_t retention) {
    json_auto_t *round = json_pack("{sI ss}", "seed", seed, "outcome", "pass");
    return add_entry(history_entry_of_round(&gpu, at, round, NULL), retention);
}

static json_t *list(const char *name, const char *gpu, int64_t since, int32_t limit) {
    struct history_query query = {.since = since, .limit = limit};
    TEXT_SET(query.gpu, gpu);
    CLEANUP(freep) char *text = NULL;
    assert_int_equal(history_tables_query(db, &query, &text), SQLITE_OK);
    json_auto_t *answer = json_loads(text, 0, NULL);
    assert_non_null(answer);
    return json_incref(json_object_get(answer, name));
}

static size_t count(const char *name, const char *gpu) {
    json_auto_t *entries = list(name, gpu, 0, 10000);
    return json_array_size(entries);
}

static void a_round_comes_back_as_it_went_in(void **state) {
    (void)state;
#define SHARED                                                                                     \
    "\"started\":\"2026-12-25T12:00:00Z\",\"level\":\"full\",\"seed\":9007199254740991,"           \
    "\"outcome\":\"fail\",\"seconds\":0.27,\"message\":\"[\\\"é\\\\'\","                          \
    "\"bandwidths\":{\"memory\":3100000000000,\"to_device\":null,\"to_host\":5},"
#define FAILED "{\"name\":\"b\",\"result\":\"fail\",\"gpu_seconds\":0.25}"
#define EVIDENCE "{\"seed\":9007199254740991,\"unit\":2}"
    json_auto_t *round = json_loads(
        "{" SHARED "\"probes\":[{\"result\":\"pass\",\"gpu_seconds\":0.5}," FAILED "]}", 0, NULL);
    json_auto_t *evidence = json_loads(EVIDENCE, 0, NULL);
    const struct gpu_identity gpu = card_in_slot('a', 0);
    add_entry(history_entry_of_round(&gpu, 1798200001 * SECOND, round, evidence), FOR_EVER);

    json_auto_t *found = list("rounds", "", 0, 1);
    json_auto_t *expected = json_loads(
        "[{" SHARED "\"time\":\"2026-12-25T12:00:01Z\",\"gpu\":\"0000:01:00.0\",\"uuid\":\"GPU-a\","
        "\"gpu_seconds\":0.75,\"failed_probes\":[" FAILED "],\"evidence\":" EVIDENCE "}]",
        0, NULL);
    assert_true(json_equal(found, expected));
}

static void a_uuid_follows_the_card_and_an_id_the_slot(void **state) {
    (void)state;
    add_round(card_in_slot('a', 0), SECOND, 1, FOR_EVER);
    add_round(card_in_slot('a', 1), 2 * SECOND, 2, FOR_EVER);
    add_round(card_in_slot('b', 0), 3 * SECOND, 3, FOR_EVER);
    assert_int_equal(count("rounds", "GPU-a"), 2);
    assert_int_equal(count("rounds", "0000:01:00.0"), 2);
    assert_int_equal(count("rounds", "0"), 1); // whichever has that index now
}

static void the_whole_nodes_events_come_with_each_gpus(void **state) {
    (void)state;
    json_auto_t *event = json_pack("{ss}", "kind", "pause");
    const struct gpu_identity gpus[] = {card_in_slot('a', 0), card_in_slot('b', 1)};
    add_entry(history_entry_of_event(&gpus[0], SECOND, event), FOR_EVER);
    add_entry(history_entry_of_event(&gpus[1], SECOND, event), FOR_EVER);
    add_entry(history_entry_of_event(NULL, SECOND, event), FOR_EVER);
    assert_int_equal(count("events", ""), 3);
    assert_int_equal(count("events", "GPU-b"), 2);
}

static void a_full_disk_loses_nothing_that_was_written(void **state) {
    (void)state;
    sqlite3_exec(db, "PRAGMA max_page_count = 1", NULL, NULL, NULL);
    int written = 0;
    int result;
    while ((result = add_round(card_in_slot('a', 0), written, 1, FOR_EVER)) == SQLITE_OK)
        written++;
    assert_int_equal(result, SQLITE_FULL);
    assert_true(written > 0);
    assert_int_equal(count("rounds", ""), written);
}

// Each round's seed is its place in `times` and `slots`.
static void random_queries_agree_with_a_plain_list(void **state) {
    (void)state;
    enum { ROUNDS = 400, SLOTS = 4, RETENTION = 150 };
    unsigned seed = 7;
    int64_t times[ROUNDS];
    int slots[ROUNDS];
    for (int last = 0; last < ROUNDS; last++) {
        times[last] = (last ? times[last - 1] : 0) + rand_r(&seed) % 3;
        slots[last] = rand_r(&seed) % SLOTS;
        add_round(card_in_slot('a', slots[last]), times[last], last, RETENTION);

        const int slot = rand_r(&seed) % (SLOTS + 1);
        const int64_t since = rand_r(&seed) % (times[last] + 2);
        const size_t limit = 1 + (size_t)rand_r(&seed) % 200;
        const struct gpu_identity gpu = card_in_slot('a', slot);
        json_auto_t *found = list("rounds", slot < SLOTS ? gpu.id : "", since, (int32_t)limit);
        size_t matched = 0;
        for (int i = last; i >= 0 && matched < limit; i--)
            if (times[i] >= since && times[i] >= times[last] - RETENTION &&
                (slot == SLOTS || slot == slots[i]))
                assert_int_equal(
                    json_integer_value(json_object_get(json_array_get(found, matched++), "seed")),
                    i);
        assert_int_equal(json_array_size(found), matched);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_round_comes_back_as_it_went_in),
        TEST(a_uuid_follows_the_card_and_an_id_the_slot),
        TEST(the_whole_nodes_events_come_with_each_gpus),
        TEST(a_full_disk_loses_nothing_that_was_written),
        TEST(random_queries_agree_with_a_plain_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
