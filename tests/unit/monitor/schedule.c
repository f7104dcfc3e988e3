// When rounds run and when they give way, in simulated time.

#include "tests/unit/monitor/world.h"

static void rounds_fall_on_wall_clock_multiples(void **state) {
    WORLD(1);
    finish_rounds(world);
    for (int round = 2; round < 50; round++) {
        pass_time(world, INTERVAL);
        assert_int_equal(world->devices[0].rounds, round);
        assert_int_equal(world->devices[0].started.wall % INTERVAL, INSPECTION_TIME);
    }
}

static void between_rounds_only_inspections_wake_the_daemon(void **state) {
    WORLD(8);
    finish_rounds(world);
    world->wakeups = world->inspections = 0;
    pass_time(world, 4 * MINUTE);
    assert_int_equal(world->inspections, 8);
    assert_int_equal(world->wakeups, 2 * world->inspections);
}

static void steps_of_the_wall_clock_change_no_age(void **state) {
    WORLD(2);
    inject_fault(world, 0, WRONG, 1);
    finish_rounds(world);
    for (int step = -1; step <= 1; step += 2) {
        world->wall_offset += step * (4000 * DAY + 7 * SECOND);
        const int before = world->devices[1].rounds;
        restart(world, SECOND);
        assert_gpu(1, "healthy/ok");
        world->wall_offset += step * 1000 * DAY;
        pass_time(world, HOUR);
        assert_gpu(0, "degraded/intermittent");
        assert_gpu(1, "healthy/ok");
        assert_int_equal(world->devices[1].rounds - before, 13);
    }
}

static void a_full_round_waits_for_an_idle_moment(void **state) {
    WORLD(1);
    pass_time(world, DAY - MINUTE);
    assert_int_equal(world->devices[0].plan.level, LEVEL_QUICK);
    world->devices[0].seen.access = ACCESS_BUSY;
    pass_time(world, HOUR + 2 * MINUTE);
    world->devices[0].seen.access = ACCESS_IDLE;
    pass_time(world, MINUTE);
    assert_int_equal(world->devices[0].plan.level, LEVEL_FULL);
    pass_time(world, INTERVAL);
    assert_int_equal(world->devices[0].plan.level, LEVEL_QUICK);
}

static void at_most_eight_workers_run_and_every_gpu_has_its_turn(void **state) {
    WORLD(64);
    world->settings.interval = SECOND;
    reload(world);
    finish_rounds(world);
    assert_int_equal(world->most_workers, MAX_WORKERS);
    for (int i = 0; i < 64; i++)
        assert_uint_in_range(world->devices[i].rounds, 7, 13);
}

static void a_pass_outlasts_skipped_rounds_until_max_age(void **state) {
    WORLD(1);
    finish_rounds(world);
    const int64_t passed = gpu_at(world, 0)->health.last_pass.wall;
    world->devices[0].seen.access = ACCESS_BUSY;
    pass_time(world, 7 * DAY - MINUTE);
    assert_gpu(0, "healthy/ok");
    assert_int_equal(gpu_at(world, 0)->health.last_pass.wall, passed);
    pass_time(world, MINUTE);
    assert_gpu(0, "untested/busy");
    assert_int_equal(world->devices[0].rounds, 1);
    world->devices[0].seen.access = ACCESS_IDLE;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void a_verdict_goes_stale_when_nothing_renews_it(void **state) {
    WORLD(1);
    finish_rounds(world);
    inject_fault(world, 0, KILLED, ALWAYS);
    pass_time(world, 3 * INTERVAL);
    assert_gpu(0, "healthy/ok");
    pass_time(world, MINUTE);
    assert_gpu(0, "unknown/stale");
}

static void an_old_stored_pass_waits_for_a_round_or_a_skip(void **state) {
    WORLD(1);
    finish_rounds(world);
    restart(world, DAY);
    assert_gpu(0, "unknown/starting");
    world->devices[0].seen.access = ACCESS_BUSY;
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
}

static void sharing_needs_room_and_a_gpu_that_allows_it(void **state) {
    WORLD(4);
    world->settings.when_busy = WHEN_BUSY_SHARE;
    reload(world);
    const double used[] = {62, 63, 0, NAN};
    for (int i = 0; i < 4; i++) {
        struct gpu_inspection *seen = &world->devices[i].seen;
        seen->access = ACCESS_BUSY;
        seen->exclusive = i == 2;
        seen->telemetry.readings.memory_total_bytes = 64.0 * (1 << 30);
        seen->telemetry.readings.memory_used_bytes = used[i] * (1 << 30);
    }
    pass_time(world, 2 * DAY);
    assert_gpu(0, "healthy/ok");
    assert_true(world->devices[0].plan.beside_job);
    assert_int_equal(world->devices[0].rounds, 2 * DAY / INTERVAL + 1); // and no full one
    for (int i = 1; i < 4; i++)
        assert_gpu(i, "untested/busy");
}

static void an_exclusive_gpu_is_probed_only_on_request(void **state) {
    WORLD(1);
    world->devices[0].seen.access = ACCESS_ON_REQUEST;
    pass_time(world, 2 * DAY);
    assert_gpu(0, "untested/busy");
    assert_message_has(0, "only on request");
    inject_fault(world, 0, WRONG, 2);
    node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    finish_rounds(world);
    assert_gpu(0, "failed/wrong_result");
}

static void the_worker_is_told_of_a_busy_gpu_in_its_hive(void **state) {
    WORLD(3);
    TEXT_SET(world->devices[0].seen.identity.hive, "7");
    TEXT_SET(world->devices[1].seen.identity.hive, "7");
    world->devices[1].seen.access = ACCESS_BUSY;
    finish_rounds(world);
    assert_true(world->devices[0].plan.hive_busy);
    assert_false(world->devices[2].plan.hive_busy);
}

static void our_own_worker_is_no_job(void **state) {
    WORLD(2);
    inject_fault(world, 0, HANGS, 1);
    pass_time(world, SECOND);
    world->devices[0].seen.access = ACCESS_BUSY; // by the memory that it holds
    node_request_rounds(world->node, names_of(world, 1), LEVEL_QUICK, now_in(world));
    pass_time(world, SECOND);
    assert_false(gpu_is_busy(gpu_at(world, 0)));
    world->devices[0].seen.access = ACCESS_IDLE;
    finish_rounds(world);
    assert_gpu(0, "degraded/intermittent");
}

static void a_hold_lasts_until_each_owner_releases_it_or_a_reboot(void **state) {
    WORLD(2);
    pass_time(world, INSPECTION_TIME + 1);
    node_hold(world->node, &ALL, "job 1", now_in(world));
    node_hold(world->node, &ALL, "job 1", now_in(world));
    node_hold(world->node, names_of(world, 0), "job 2", now_in(world));
    run_event_loop(world);
    assert_int_equal(workers_in(world), 0);
    restart(world, SECOND);
    node_release(world->node, &ALL, "job 1");
    pass_time(world, HOUR);
    assert_gpu(0, "untested/busy");
    assert_message_has(0, "job 2");
    assert_gpu(1, "healthy/ok");
    reboot(world);
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
}

static void a_hold_beyond_the_limit_holds_the_other_gpus(void **state) {
    WORLD(2);
    finish_rounds(world);
    for (int i = 0; i < MAX_HOLDS; i++) {
        char owner[16];
        TEXT_FORMAT(owner, "job %d", i);
        assert_int_equal(node_hold(world->node, names_of(world, 1), owner, now_in(world)), 0);
    }
    assert_true(node_hold(world->node, &ALL, "another", now_in(world)) < 0);
    assert_int_equal(gpu_at(world, 0)->schedule.holds.count, 1);
}

static void nothing_runs_in_a_pause_over_restarts_and_reboots(void **state) {
    WORLD(1);
    finish_rounds(world);
    node_pause(world->node, 2 * DAY, "new firmware", now_in(world));
    world->driver_down = true;
    world->inspections = 0;
    pass_time(world, DAY);
    assert_gpu(0, "healthy/ok");
    reboot(world);
    pass_time(world, DAY - 3 * MINUTE);
    assert_gpu(0, "untested/paused");
    assert_message_has(0, "new firmware");
    assert_int_equal(world->inspections, 0);
    assert_int_equal(world->devices[0].rounds, 1);
    world->driver_down = false;
    pass_time(world, MINUTE + SECOND);
    assert_gpu(0, "healthy/ok");
}

static void a_request_is_answered_only_by_a_round_that_began_after_it(void **state) {
    WORLD(2);
    world->devices[1].seen.access = ACCESS_BUSY;
    pass_time(world, INSPECTION_TIME + 1);
    const int64_t ticket = node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    pass_time(world, ROUND_TIME);
    assert_gpu(0, "healthy/ok");
    assert_false(node_request_is_complete(world->node, &ALL, ticket, LEVEL_QUICK));
    pass_time(world, INSPECTION_TIME + ROUND_TIME);
    assert_true(node_request_is_complete(world->node, &ALL, ticket, LEVEL_QUICK));
    assert_int_equal(gpu_at(world, 0)->schedule.tickets[LEVEL_QUICK].probed, ticket);
    assert_int_equal(gpu_at(world, 1)->schedule.tickets[LEVEL_QUICK].probed, 0);
}

static void a_requested_round_that_is_late_is_incomplete(void **state) {
    WORLD(1);
    finish_rounds(world);
    world->settings.timeout = 30 * SECOND;
    inject_fault(world, 0, HANGS, 1);
    node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    pass_time(world, 7 * SECOND);
    assert_gpu(0, "healthy/ok");
    pass_time(world, SECOND);
    assert_gpu(0, "unknown/incomplete");
}

static void a_node_with_no_probe_to_run_is_unsupported(void **state) {
    WORLD(1);
    world->settings.disable = ALL_PROBES;
    reload(world);
    finish_rounds(world);
    assert_node("unknown/unsupported");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounds_fall_on_wall_clock_multiples),
        cmocka_unit_test(between_rounds_only_inspections_wake_the_daemon),
        cmocka_unit_test(steps_of_the_wall_clock_change_no_age),
        cmocka_unit_test(a_full_round_waits_for_an_idle_moment),
        cmocka_unit_test(at_most_eight_workers_run_and_every_gpu_has_its_turn),
        cmocka_unit_test(a_pass_outlasts_skipped_rounds_until_max_age),
        cmocka_unit_test(a_verdict_goes_stale_when_nothing_renews_it),
        cmocka_unit_test(an_old_stored_pass_waits_for_a_round_or_a_skip),
        cmocka_unit_test(sharing_needs_room_and_a_gpu_that_allows_it),
        cmocka_unit_test(an_exclusive_gpu_is_probed_only_on_request),
        cmocka_unit_test(the_worker_is_told_of_a_busy_gpu_in_its_hive),
        cmocka_unit_test(our_own_worker_is_no_job),
        cmocka_unit_test(a_hold_lasts_until_each_owner_releases_it_or_a_reboot),
        cmocka_unit_test(a_hold_beyond_the_limit_holds_the_other_gpus),
        cmocka_unit_test(nothing_runs_in_a_pause_over_restarts_and_reboots),
        cmocka_unit_test(a_request_is_answered_only_by_a_round_that_began_after_it),
        cmocka_unit_test(a_requested_round_that_is_late_is_incomplete),
        cmocka_unit_test(a_node_with_no_probe_to_run_is_unsupported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
