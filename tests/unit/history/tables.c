// Entries are stored, found by GPU and time, and deleted when too old or too many.
#include "fixture.h"

static void a_round_comes_back_as_it_went_in(void **state) {
    (void)state;
#define FAILED "{\"name\":\"shuffle\",\"result\":\"fail\"}"
#define EVIDENCE "{\"seed\":9007199254740991,\"unit\":2}"
#define MESSAGE "\"message\":\"[\\\"é\\\\'\","
    static struct round round;
    const struct round_plan plan = {.level = LEVEL_FULL,
                                    .seed = SEED_LIMIT - 1,
                                    .probes = PROBE_BIT(PROBE_launch) | PROBE_BIT(PROBE_shuffle)};
    round_begin(&round, &plan, (struct moment){1798200001 * SECOND, 1798200001 * SECOND});
    round.reported = plan.probes;
    round.duration = 270 * MILLISECOND;
    round.probes[PROBE_launch] = (struct probe_report){
        .result = RESULT_PASS, .gpu_seconds = 0.5, .results_checked = 70000000000};
    round.probes[PROBE_shuffle] = (struct probe_report){.result = RESULT_FAIL, .gpu_seconds = 0.25};
    round.measurements.rates[0] = (struct rate){"memory", .per_second = 3.1e12};
    round.measurements.rates[1] = (struct rate){"to_host", .per_second = 5};
    round.measurements.rate_count = 2;
    json_auto_t *document =
        json_loads("{" MESSAGE "\"probes\":[{\"name\":\"launch\"}," FAILED "]}", 0, NULL);
    const struct gpu_identity gpu = card_in_slot('a', 0);
    struct history_entry entry = entry_for(ENTRY_ROUND, &gpu, 1798200002 * SECOND);
    history_entry_set_round(&entry, &round, document);
    entry.evidence = strdup(EVIDENCE);
    add(&entry);

    json_auto_t *found = list("rounds", "", ALWAYS, 1);
    json_auto_t *expected = json_loads(
        "[{\"started\":\"2026-12-25T12:00:01Z\",\"level\":\"full\",\"seed\":9007199254740991,"
        "\"outcome\":\"fail\",\"seconds\":0.27," MESSAGE
        "\"bandwidths\":{\"memory\":3100000000000,\"to_device\":null,\"to_host\":5},"
        "\"time\":\"2026-12-25T12:00:01Z\",\"gpu\":\"0000:01:00.0\",\"uuid\":\"GPU-a\","
        "\"unix_microseconds\":1798200001000000,\"results_checked\":70000000000,"
        "\"gpu_seconds\":0.75,\"failed_probes\":[" FAILED "],\"evidence\":" EVIDENCE "}]",
        0, NULL);
    assert_true(json_equal(found, expected));
}

static void add_pass(struct gpu_identity gpu, int64_t at, int64_t seed, int64_t retention) {
    struct history_entry entry = entry_for(ENTRY_ROUND, &gpu, at);
    entry.round = (struct round_entry){.outcome = OUTCOME_PASS, .seed = seed};
    add_and_prune(&entry, retention);
}

static void a_uuid_follows_the_card_and_an_id_the_slot(void **state) {
    (void)state;
    add_pass(card_in_slot('a', 0), SECOND, 1, FOR_EVER);
    add_pass(card_in_slot('a', 1), 2 * SECOND, 2, FOR_EVER);
    add_pass(card_in_slot('b', 0), 3 * SECOND, 3, FOR_EVER);
    assert_int_equal(count("rounds", "GPU-a"), 2);
    assert_int_equal(count("rounds", "0000:01:00.0"), 2);
    assert_int_equal(count("rounds", "0"), 1); // whichever has that index now
}

static void the_whole_nodes_events_come_with_each_gpus(void **state) {
    (void)state;
    const struct gpu_identity gpus[] = {card_in_slot('a', 0), card_in_slot('b', 1)};
    add_command(&gpus[0], SECOND, EVENT_CLEAR, "");
    add_command(&gpus[1], SECOND, EVENT_CLEAR, "");
    add_command(NULL, SECOND, EVENT_PAUSE, "");
    assert_int_equal(count("events", ""), 3);
    assert_int_equal(count("events", "GPU-b"), 2);
}

static void a_full_disk_loses_nothing_that_was_written(void **state) {
    (void)state;
    sql_run_script(&sql, "PRAGMA max_page_count = 1");
    int tried = 0;
    for (; sql.result == SQLITE_OK; tried++)
        add_pass(card_in_slot('a', 0), tried, 1, FOR_EVER);
    assert_int_equal(sql.result, SQLITE_FULL);
    assert_true(tried > 1);
    sql.result = SQLITE_OK;
    assert_int_equal(count("rounds", ""), tried - 1);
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
        add_pass(card_in_slot('a', slots[last]), times[last], last, RETENTION);

        const int slot = rand_r(&seed) % (SLOTS + 1);
        const int64_t since = rand_r(&seed) % (times[last] + 2);
        const int64_t until = since + rand_r(&seed) % 300;
        const size_t limit = 1 + (size_t)rand_r(&seed) % 200;
        const struct gpu_identity gpu = card_in_slot('a', slot);
        json_auto_t *found = list("rounds", slot < SLOTS ? gpu.id : "",
                                  (struct window){since, until}, (int32_t)limit);
        size_t matched = 0;
        for (int i = last; i >= 0 && matched < limit; i--)
            if (times[i] >= since && times[i] <= until && times[i] >= times[last] - RETENTION &&
                (slot == SLOTS || slot == slots[i]))
                assert_int_equal(
                    json_integer_value(json_object_get(json_array_get(found, matched++), "seed")),
                    i);
        assert_int_equal(json_array_size(found), matched);
    }
}

static void a_flood_of_driver_events_pushes_out_only_its_own(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0), other = card_in_slot('b', 1);
    add_finding(&gpu, 1, "fatal_event", 0, NULL);
    add_driver_event(&gpu, 1, "xid 79", SEVERITY_FATAL);
    add_driver_event(&other, 1, "xid 13", SEVERITY_APPLICATION);
    SQL_EXECUTE(&sql,
                "WITH RECURSIVE times(at) AS (SELECT 2 UNION SELECT at + 1 FROM times WHERE at < ?)"
                " INSERT INTO driver_events SELECT 1, times.at, 0, entry, name"
                " FROM times, driver_events WHERE gpu = 2",
                SQL_INT(MAX_DRIVER_EVENTS_KEPT));
    const int64_t when_full = SQL_NUMBER(&sql, "PRAGMA page_count");
    for (int64_t at = MAX_DRIVER_EVENTS_KEPT + 1; at < MAX_DRIVER_EVENTS_KEPT + 500; at++)
        add_driver_event(&gpu, at, "xid 13", SEVERITY_APPLICATION);
    const int64_t after_flood = SQL_NUMBER(&sql, "PRAGMA page_count");
    assert_uint_in_range(after_flood, 1, when_full + 3);
    assert_int_equal(count("driver_events", "GPU-a"), MAX_DRIVER_EVENTS_KEPT);
    assert_int_equal(count("findings", "GPU-a"), 1);
    json_auto_t *first = list("driver_events", "", (struct window){0, 400}, 10);
    assert_int_equal(json_array_size(first), 2);
}

static void the_last_start_and_the_last_counts_outlive_the_retention(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0);
    add_start(SECOND, "one");
    add_start(2 * SECOND, "two");
    for (int64_t i = 0; i < 4; i++)
        add_snapshot(&gpu, (3 + i) * SECOND, i / 2, UNKNOWN);
    assert_int_equal(SQL_NUMBER(&sql, "SELECT count(*) FROM counts"), 2);
    add_pass(gpu, DAY, 1, HOUR);
    assert_column(list("changes", "", ALWAYS, 10), "kind", "start");
    assert_column(list("changes", "", ALWAYS, 10), "boot_id", "two");
    assert_int_equal(SQL_NUMBER(&sql, "SELECT sum(at) FROM counts"), 5 * SECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_round_comes_back_as_it_went_in),
        TEST(a_uuid_follows_the_card_and_an_id_the_slot),
        TEST(the_whole_nodes_events_come_with_each_gpus),
        TEST(a_full_disk_loses_nothing_that_was_written),
        TEST(random_queries_agree_with_a_plain_list),
        TEST(a_flood_of_driver_events_pushes_out_only_its_own),
        TEST(the_last_start_and_the_last_counts_outlive_the_retention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
