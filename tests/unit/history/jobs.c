// Which holds, rounds and findings a query for one owner finds.
#include "fixture.h"

static json_int_t number_in(const json_t *list, const char *object, const char *key) {
    return json_integer_value(
        json_object_get(json_object_get(json_array_get(list, 0), object), key));
}

// Each job follows the last on one of three GPUs. Its errors and events are read after its release.
static void each_of_many_jobs_gets_only_its_own_entries(void **state) {
    (void)state;
    enum { JOBS = 40, SLOTS = 3 };
    unsigned seed = 3;
    struct {
        json_int_t round, errors;
    } last[SLOTS] = {0}, before[JOBS + 1], after[JOBS + 1];
    size_t events[JOBS + 1];
    char owner[16];
    for (int job = 1; job <= JOBS; job++) {
        const int slot = rand_r(&seed) % SLOTS;
        const struct gpu_identity gpu = card_in_slot((char)('a' + slot), slot);
        const int64_t at = job * MINUTE, end = at + 30 * SECOND;
        TEXT_FORMAT(owner, "slurm-%d", job);
        before[job] = last[slot];
        add_command(&gpu, at, EVENT_HOLD, owner);
        add_round(&gpu, at + SECOND, OUTCOME_SKIPPED, UNKNOWN);
        add_command(&gpu, at + 2 * SECOND, EVENT_HOLD, owner);
        add_command(&gpu, end, EVENT_RELEASE, owner);
        events[job] = (size_t)rand_r(&seed) % 3;
        for (size_t i = 0; i < events[job]; i++)
            add_driver_event(&gpu, end - SECOND, "xid 13", SEVERITY_APPLICATION);
        last[slot].errors += rand_r(&seed) % 2;
        add_snapshot(&gpu, end + SECOND, last[slot].errors, at);
        add_round(&gpu, end + 2 * SECOND, OUTCOME_PASS, job);
        last[slot].round = job;
        after[job] = last[slot];

        last[slot].round = JOBS + job;
        add_round(&gpu, end + 3 * SECOND, OUTCOME_PASS, last[slot].round);
        add_finding(&gpu, end + 3 * SECOND, "nobody's", 0, NULL);
        add_driver_event(&gpu, end + 9 * SECOND, "nobody's", SEVERITY_APPLICATION);
        last[slot].errors += rand_r(&seed) % 2;
        add_snapshot(&gpu, end + 9 * SECOND, last[slot].errors, end + SECOND);
    }
    for (int job = 1; job <= JOBS; job++) {
        TEXT_FORMAT(owner, "%d", job);
        json_auto_t *holds = job_list("holds", owner), *logged = job_list("driver_events", owner);
        assert_int_equal(json_array_size(holds), 1);
        assert_int_equal(number_in(holds, "round_before", "seed"), before[job].round);
        assert_int_equal(number_in(holds, "round_after", "seed"), after[job].round);
        assert_int_equal(number_in(holds, "counts_before", "ecc_corrected"), before[job].errors);
        assert_int_equal(number_in(holds, "counts_after", "ecc_corrected"), after[job].errors);
        assert_int_equal(json_array_size(logged), events[job]);
        json_auto_t *findings = job_list("findings", owner);
        assert_int_equal(json_array_size(findings), 0);
        json_auto_t *owners = json_pack("[s+]", "slurm-", owner);
        assert_true(!events[job] ||
                    json_equal(json_object_get(json_array_get(logged, 0), "owners"), owners));
    }
}

static void a_hold_ends_with_its_boot_and_not_with_the_daemon(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0);
    add_start(SECOND, "one");
    add_command(&gpu, 2 * SECOND, EVENT_HOLD, "job");
    add_start(50 * SECOND, "one");
    json_auto_t *open = job_list("holds", "job");
    assert_true(json_is_null(json_object_get(json_array_get(open, 0), "until")));

    add_start(90 * SECOND, "two");
    json_auto_t *ended = job_list("holds", "job");
    assert_string_equal(json_string_value(json_object_get(json_array_get(ended, 0), "until")),
                        "1970-01-01T00:00:50Z");
}

static void a_trailing_star_takes_each_owner_that_starts_so(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0);
    static const char *const owners[] = {"pod-a/trail",  "pod-a/train-1", "pod-a/train-\xc3\xa9",
                                         "pod-a/train.", "pod-a/Train-2", "slurm-41",
                                         "slurm-5"};
    for (int i = 0; i < (int)ARRAY_SIZE(owners); i++)
        add_command(&gpu, (i + 1) * MINUTE, EVENT_HOLD, owners[i]);
    // Both still hold the same GPU, and neither hold is taken for a repeat of the other.
    assert_column(job_list("holds", "pod-a/train-*"), "owner",
                  "pod-a/train-\xc3\xa9|pod-a/train-1");
    assert_column(job_list("holds", "4*"), "owner", "slurm-41");
    assert_column(job_list("holds", "pod-a/train-"), "owner", "");
    assert_column(job_list("holds", "pod-*/train-1"), "owner", "");
    assert_column(job_list("holds", "pod-a/tra_n*"), "owner", "");
}

static void an_exact_owner_is_preferred_to_a_slurm_job_of_that_id(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0);
    add_command(&gpu, SECOND, EVENT_HOLD, "slurm-7");
    assert_column(job_list("holds", "7"), "owner", "slurm-7");
    add_command(&gpu, 2 * SECOND, EVENT_HOLD, "7");
    assert_column(job_list("holds", "7"), "owner", "7");
    assert_column(job_list("holds", "slurm-7"), "owner", "slurm-7");
}

static void a_hold_ends_with_a_release_of_the_card_that_took_its_slot(void **state) {
    (void)state;
    const struct gpu_identity old = card_in_slot('a', 0), new = card_in_slot('b', 0);
    add_command(&old, SECOND, EVENT_HOLD, "job");
    add_command(&new, 9 * SECOND, EVENT_RELEASE, "job");
    assert_column(job_list("holds", "job"), "until", "1970-01-01T00:00:09Z");
}

static void a_job_gets_the_findings_up_to_the_last_retry_of_the_round_after_it(void **state) {
    (void)state;
    const struct gpu_identity gpu = card_in_slot('a', 0);
    add_command(&gpu, SECOND, EVENT_HOLD, "job");
    add_command(&gpu, 2 * SECOND, EVENT_RELEASE, "job");
    add_round(&gpu, 3 * SECOND, OUTCOME_INTERRUPTED, 4);
    add_round(&gpu, 4 * SECOND, OUTCOME_FAIL, 5);
    add_round(&gpu, 30 * SECOND, OUTCOME_TIMEOUT, 5);
    add_finding(&gpu, 31 * SECOND, "its own", 0, NULL);
    add_round(&gpu, 40 * SECOND, OUTCOME_ERROR, 6);
    add_finding(&gpu, 41 * SECOND, "later", 0, NULL);
    assert_column(job_list("rounds", "job"), "outcome", "timeout|fail");
    assert_column(job_list("findings", "job"), "kind", "its own");
}

static void a_command_or_an_hour_ends_what_is_attributed_to_a_job(void **state) {
    (void)state;
    const enum event_kind commands[] = {EVENT_HOLD, EVENT_CLEAR, EVENT_FAIL, EVENT_STATE};
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        const struct gpu_identity gpu = card_in_slot((char)('a' + i), (int)i);
        add_command(&gpu, SECOND, EVENT_HOLD, "job");
        add_command(&gpu, 2 * SECOND, EVENT_RELEASE, "job");
        add_command(&gpu, MINUTE, commands[i], "other");
        add_finding(&gpu, 2 * MINUTE, gpu.uuid, 0, NULL);
        add_finding(&gpu, 2 * HOUR, "late", 0, NULL);
    }
    assert_column(job_list("findings", "job"), "kind", "GPU-d");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_of_many_jobs_gets_only_its_own_entries),
        TEST(a_hold_ends_with_its_boot_and_not_with_the_daemon),
        TEST(a_trailing_star_takes_each_owner_that_starts_so),
        TEST(an_exact_owner_is_preferred_to_a_slurm_job_of_that_id),
        TEST(a_hold_ends_with_a_release_of_the_card_that_took_its_slot),
        TEST(a_job_gets_the_findings_up_to_the_last_retry_of_the_round_after_it),
        TEST(a_command_or_an_hour_ends_what_is_attributed_to_a_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
