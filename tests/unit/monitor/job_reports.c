// Jobs' reports in simulated time: their limits, their expiry, and what they can never do.

#include "monitor/job_reports.h"
#include "tests/unit/monitor/world.h"

enum { OWNER = 1000, STRANGER = 2000, SEED = 4711 };

static struct job_reports reports;

static void ignore_accepted(void *context, const struct gpu *gpu,
                            const struct received_report *received) {}

static void ignore_refused(void *context, enum report_refusal why, int64_t user) {}

static void advance_reports(struct world *world) {
    reports.node = world->node;
    if (job_reports_advance(&reports, now_in(world)))
        run_event_loop(world);
}

static void take_reports(struct world *world) {
    reports = (struct job_reports){world->node, ignore_accepted, ignore_refused};
    world->check = advance_reports;
    finish_rounds(world);
}

static void report(struct world *world, enum job_result result, int64_t user) {
    struct job_report sent = {result, .checks = 1, .units = UNITS, .probe = "shuffle",
                              .seed = SEED};
    char datagram[MAX_JOB_REPORT_BYTES];
    TEXT_SET(sent.gpu, world->devices[0].seen.identity.id);
    job_reports_receive(&reports, datagram, job_report_format(&sent, datagram), user,
                        now_in(world));
    run_event_loop(world);
}

// `user` is UNKNOWN for an idle GPU.
static void set_job(struct world *world, int64_t user) {
    world->devices[0].seen.access = user == UNKNOWN ? ACCESS_IDLE : ACCESS_BUSY;
    world->devices[0].seen.users = (struct gpu_users){{{user}}, user != UNKNOWN};
}

static void a_wrong_result_degrades_for_seven_days_after_the_latest(void **state) {
    WORLD(1);
    take_reports(world);
    report(world, JOB_WRONG, OWNER);
    pass_time(world, DAY);
    report(world, JOB_WRONG, OWNER);
    world->wall_offset += 30 * DAY;
    restart(world, SECOND);
    pass_time(world, 7 * DAY - 2 * SECOND);
    assert_gpu(0, "degraded/job_wrong_result");
    pass_time(world, SECOND);
    assert_gpu(0, "healthy/ok");
}

static void a_failure_through_fail_on_does_not_expire(void **state) {
    WORLD(1);
    world->settings.fail_on = KIND_BIT(FINDING_JOB_WRONG_RESULT);
    reload(world);
    take_reports(world);
    const int rounds = world->devices[0].rounds;
    report(world, JOB_WRONG, OWNER);
    pass_time(world, 8 * DAY);
    assert_gpu(0, "failed/hardware_error");
    assert_int_equal(world->devices[0].rounds, rounds + 1);
}

static void the_replay_waits_for_an_idle_gpu_even_under_share(void **state) {
    WORLD(1);
    world->settings.when_busy = WHEN_BUSY_SHARE;
    world->devices[0].seen.telemetry.readings.memory_total_bytes = 1e11;
    world->devices[0].seen.telemetry.readings.memory_used_bytes = 1e9;
    set_job(world, OWNER);
    reload(world);
    take_reports(world);
    report(world, JOB_WRONG, OWNER);
    pass_time(world, HOUR);
    assert_uint_in_range(world->devices[0].rounds, 10, 14);
    assert_int_not_equal(world->devices[0].plan.seed, SEED);
    set_job(world, UNKNOWN);
    pass_time(world, MINUTE);
    assert_int_equal(world->devices[0].plan.seed, SEED);
}

static void a_replay_that_cannot_run_is_not_repeated_at_once(void **state) {
    WORLD(1);
    take_reports(world);
    inject_fault(world, 0, KILLED, ALWAYS);
    report(world, JOB_WRONG, OWNER);
    const int64_t ticket = node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    pass_time(world, HOUR);
    assert_true(node_request_is_complete(world->node, &ALL, ticket, LEVEL_QUICK));
    assert_uint_in_range(world->devices[0].rounds, 2, 16);
}

static void a_pass_does_not_keep_a_busy_gpu_healthy(void **state) {
    WORLD(1);
    take_reports(world);
    set_job(world, OWNER);
    for (int hour = 0; hour <= 7 * 24; hour++) {
        pass_time(world, HOUR);
        report(world, JOB_PASS, OWNER);
    }
    assert_gpu(0, "untested/busy");
}

static void a_strangers_flood_costs_few_inspections_and_no_report(void **state) {
    WORLD(1);
    set_job(world, OWNER);
    take_reports(world);
    const int inspections = world->inspections;
    for (int i = 0; i < 6000; i++) {
        report(world, i % 2 ? JOB_WRONG : JOB_PASS, STRANGER + i % (2 * MAX_REPORT_SENDERS));
        pass_time(world, 10 * MILLISECOND);
    }
    assert_uint_in_range(world->inspections - inspections, 1, 31);
    assert_gpu(0, "untested/busy");
    report(world, JOB_WRONG, OWNER);
    assert_gpu(0, "degraded/job_wrong_result");
}

static void wrong_results_are_limited_to_a_burst_and_a_rate(void **state) {
    WORLD(1);
    set_job(world, OWNER);
    take_reports(world);
    for (int i = 0; i <= 1000; i++) {
        report(world, JOB_WRONG, OWNER);
        pass_time(world, 100 * MILLISECOND);
    }
    assert_int_equal(gpu_at(world, 0)->health.job_checks.total, 8 + 10);
}

static void a_waiting_report_counts_once_no_inspection_can_come(void **state) {
    WORLD(1);
    set_job(world, STRANGER);
    take_reports(world);
    report(world, JOB_WRONG, OWNER);
    assert_gpu(0, "untested/busy");
    node_pause(world->node, UNKNOWN, "", now_in(world));
    run_event_loop(world);
    assert_gpu(0, "degraded/job_wrong_result");
}

// A good GPU never fails and a bad one is never healthy, whatever is reported among other events.
static void no_report_fails_a_good_gpu_or_passes_a_bad_one(void **state) {
    for (unsigned short seed = 0; seed < 40; seed++) {
        unsigned short random_state[3] = {seed, 1, 2};
        const bool is_bad = seed % 2;
        WORLD(1);
        inject_fault(world, 0, is_bad ? WRONG : WORKS, ALWAYS);
        take_reports(world);
        for (int step = 0; step < 200; step++) {
            const long choice = nrand48(random_state) % 10, value = nrand48(random_state);
            if (choice < 4)
                report(world, (enum job_result)(value % 3), value % 5 ? OWNER : STRANGER);
            else if (choice == 4)
                set_job(world, value % 2 ? OWNER : UNKNOWN);
            else if (choice == 5 && value % 2)
                node_hold(world->node, &ALL, "job", now_in(world));
            else if (choice == 6)
                node_release(world->node, &ALL, "job");
            else if (choice == 7)
                node_clear(world->node, &ALL, value % 2, now_in(world));
            else if (choice == 8 && value % 4 == 0)
                restart(world, SECOND);
            struct findings *findings = &gpu_at(world, 0)->health.findings;
            if (choice == 7)
                assert_ptr_equal(findings_find(findings, FINDING_JOB_WRONG_RESULT), NULL);
            pass_time(world, nrand48(random_state) % (value % 8 ? SECOND : 10 * MINUTE));
            assert_int_not_equal(reason_state(gpu_at(world, 0)->published.verdict.reason),
                                 is_bad ? STATE_HEALTHY : STATE_FAILED);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_result_degrades_for_seven_days_after_the_latest),
        cmocka_unit_test(a_failure_through_fail_on_does_not_expire),
        cmocka_unit_test(the_replay_waits_for_an_idle_gpu_even_under_share),
        cmocka_unit_test(a_replay_that_cannot_run_is_not_repeated_at_once),
        cmocka_unit_test(a_pass_does_not_keep_a_busy_gpu_healthy),
        cmocka_unit_test(a_strangers_flood_costs_few_inspections_and_no_report),
        cmocka_unit_test(wrong_results_are_limited_to_a_burst_and_a_rate),
        cmocka_unit_test(a_waiting_report_counts_once_no_inspection_can_come),
        cmocka_unit_test(no_report_fails_a_good_gpu_or_passes_a_bad_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
