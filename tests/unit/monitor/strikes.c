// Strikes, retries and latched failures, in simulated time.

#include "tests/unit/monitor/world.h"

static void only_a_completed_round_makes_a_gpu_healthy(void **state) {
    WORLD(1);
    assert_node("unknown/starting");
    pass_time(world, INSPECTION_TIME + ROUND_TIME - 1);
    assert_gpu(0, "unknown/starting");
    pass_time(world, 1);
    assert_gpu(0, "healthy/ok");
    assert_node("healthy/ok");
}

static void the_second_strike_fails_a_gpu_by_its_kind(void **state) {
    static const struct {
        enum fault fault;
        const char *verdict;
        enum action action;
    } rows[] = {
        {WRONG, "failed/wrong_result", ACTION_REPLACE},
        {HANGS, "failed/hung", ACTION_RESET},
        {CRASHES, "failed/crashed", ACTION_RESET},
        {DRIVER_ERROR, "failed/driver_error", ACTION_RESET},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        WORLD(2);
        inject_fault(world, 0, rows[i].fault, ALWAYS);
        pass_time(world, 11 * SECOND);
        assert_gpu(0, rows[i].verdict);
        assert_gpu(1, "healthy/ok");
        assert_node(rows[i].verdict);
        assert_int_equal(gpu_at(world, 0)->published.verdict.action, rows[i].action);
        assert_int_equal(gpu_at(world, 0)->totals.probe_failures[PROBE_shuffle], 2);
    }
}

static void a_failure_is_latched_until_it_is_cleared(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, 2);
    pass_time(world, 30 * DAY);
    restart(world, MINUTE);
    assert_gpu(0, "failed/wrong_result");
    finish_rounds(world);
    assert_int_equal(world->devices[0].rounds, 2);

    node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    finish_rounds(world);
    assert_int_equal(world->devices[0].rounds, 3);
    assert_gpu(0, "failed/wrong_result");

    node_clear(world->node, &ALL, false, now_in(world));
    run_event_loop(world);
    assert_gpu(0, "failed/wrong_result");
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
}

static void one_strike_is_retried_three_times_then_deeper_and_degrades_for_a_week(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, 1);
    pass_time(world, INSPECTION_TIME + ROUND_TIME);
    const int64_t seed = world->devices[0].plan.seed;
    assert_gpu(0, "unknown/unconfirmed");
    pass_time(world, 3 * (INSPECTION_TIME + ROUND_TIME));
    assert_int_equal(world->devices[0].rounds, 4);
    assert_int_equal(world->devices[0].plan.seed, seed);
    assert_gpu(0, "degraded/intermittent");
    finish_rounds(world);
    assert_int_equal(world->devices[0].rounds, 5);
    assert_int_equal(world->devices[0].plan.level, LEVEL_FULL);
    assert_message_has(0, "burn the GPU in");
    pass_time(world, 7 * DAY - MINUTE);
    assert_int_not_equal(world->devices[0].plan.seed, seed);
    assert_gpu(0, "degraded/intermittent");
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void strikes_fail_a_gpu_only_within_a_week(void **state) {
    for (int days = 6; days <= 8; days += 2) {
        WORLD(1);
        inject_fault(world, 0, CRASHES, 1);
        pass_time(world, days * DAY);
        inject_fault(world, 0, WRONG, 1);
        pass_time(world, HOUR);
        assert_gpu(0, days < 7 ? "failed/wrong_result" : "degraded/intermittent");
    }
}

static void a_full_round_is_retried_at_its_level_also_after_a_restart(void **state) {
    WORLD(1);
    finish_rounds(world);
    inject_fault(world, 0, WRONG, 1);
    node_request_rounds(world->node, &ALL, LEVEL_FULL, now_in(world));
    pass_time(world, INSPECTION_TIME + ROUND_TIME);
    const int64_t seed = world->devices[0].plan.seed;
    restart(world, SECOND);
    pass_time(world, 3 * (INSPECTION_TIME + ROUND_TIME));
    assert_int_equal(world->devices[0].rounds, 5);
    assert_int_equal(world->devices[0].plan.level, LEVEL_FULL);
    assert_int_equal(world->devices[0].plan.seed, seed);
}

static void retries_wait_for_a_job_without_leaving_the_gpu_unknown(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, ALWAYS);
    pass_time(world, INSPECTION_TIME + 1);
    world->devices[0].seen.access = ACCESS_BUSY;
    pass_time(world, HOUR);
    assert_gpu(0, "degraded/intermittent");
    world->devices[0].seen.access = ACCESS_IDLE;
    pass_time(world, MINUTE);
    assert_gpu(0, "failed/wrong_result");
}

static void a_reboot_or_a_new_driver_wipes_all_but_wrong_results(void **state) {
    for (int by_reboot = 0; by_reboot < 2; by_reboot++) {
        WORLD(4);
        inject_fault(world, 0, WRONG, 2);
        inject_fault(world, 1, HANGS, 2);
        inject_fault(world, 2, DRIVER_ERROR, 1);
        finish_rounds(world);
        world->devices[3].seen.access = ACCESS_BUSY;
        for (int i = 0; i < 4 && !by_reboot; i++)
            TEXT_SET(world->devices[i].seen.identity.driver, "2.0");
        if (by_reboot)
            reboot(world);
        pass_time(world, MINUTE);
        assert_gpu(0, "failed/wrong_result");
        assert_gpu(1, "healthy/ok");
        assert_gpu(2, "healthy/ok");
        assert_gpu(3, "untested/busy");
    }
}

static void a_job_that_starts_in_mid_round_causes_no_strike(void **state) {
    static const enum fault faults[] = {HANGS, CRASHES, DRIVER_ERROR, NOT_IN_RUNTIME, NO_MEMORY};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        WORLD(1);
        inject_fault(world, 0, faults[i], ALWAYS);
        pass_time(world, INSPECTION_TIME + 1);
        world->devices[0].seen.access = ACCESS_BUSY;
        finish_rounds(world);
        assert_gpu(0, "untested/busy");
        assert_int_equal(gpu_at(world, 0)->totals.rounds[OUTCOME_INTERRUPTED], 1);
        assert_int_equal(gpu_at(world, 0)->totals.probe_failures[PROBE_shuffle], 0);
    }
}

static void a_hang_counts_when_the_inspector_hangs_too(void **state) {
    WORLD(1);
    inject_fault(world, 0, HANGS, ALWAYS);
    pass_time(world, INSPECTION_TIME + 1);
    world->inspector = INSPECTION_HUNG;
    finish_rounds(world);
    assert_int_equal(gpu_at(world, 0)->health.strikes.count, 1);
}

static void a_gpu_whose_worker_cannot_be_killed_gets_no_second(void **state) {
    WORLD(2);
    inject_fault(world, 0, UNKILLABLE, 1);
    pass_time(world, HOUR);
    restart(world, SECOND);
    node_clear(world->node, names_of(world, 0), false, now_in(world));
    pass_time(world, HOUR);
    assert_gpu(0, "failed/hung");
    assert_int_equal(gpu_at(world, 0)->published.verdict.action, ACTION_REBOOT);
    assert_int_equal(world->devices[0].rounds, 1);
    assert_int_equal(world->devices[1].rounds, 26);
    free_stuck_workers(world);
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
}

static void never_worse_than_degraded(struct world *world) {
    const enum reason reason = world->node->verdict.reason;
    assert_true(reason == REASON_STARTING || reason_state(reason) >= STATE_DEGRADED);
}

static void advisory_probes_only_degrade_and_rounds_go_on(void **state) {
    static const enum fault faults[] = {WRONG, HANGS, CRASHES, DRIVER_ERROR, UNKILLABLE};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        WORLD(1);
        world->settings.advisory = PROBE_BIT(PROBE_shuffle);
        world->check = never_worse_than_degraded;
        reload(world);
        inject_fault(world, 0, faults[i], ALWAYS);
        pass_time(world, 10 * HOUR);
        assert_gpu(0, "degraded/advisory");
        if (faults[i] == WRONG)
            assert_int_equal(world->devices[0].rounds, 122);
        else if (faults[i] != UNKILLABLE) // they back off
            assert_uint_in_range(world->devices[0].rounds, 15, 20);
    }
}

static void a_reload_changes_no_verdict(void **state) {
    WORLD(2);
    inject_fault(world, 0, WRONG, ALWAYS);
    pass_time(world, 4 * MINUTE);
    world->settings.advisory = ALL_PROBES;
    world->settings.interval = SECOND;
    reload(world);
    assert_gpu(0, "failed/wrong_result");
    assert_gpu(1, "healthy/ok");
}

static void a_fault_on_every_unit_points_to_software(void **state) {
    WORLD(2);
    inject_fault(world, 0, WRONG, ALWAYS);
    inject_fault(world, 1, WRONG, ALWAYS);
    world->devices[1].units_wrong = UNITS;
    finish_rounds(world);
    assert_message_has(0, "shuffle gave a wrong result on 1 of 4 units (unit 2, lane 63)");
    assert_message_has(1, "on all 4 units");
    assert_int_equal(gpu_at(world, 1)->published.verdict.action, ACTION_CHECK_SOFTWARE);
}

static void a_failure_is_announced_once_stored_or_after_a_second(void **state) {
    for (int disk_answers = 0; disk_answers < 2; disk_answers++) {
        WORLD(1);
        world->node->storing = true;
        inject_fault(world, 0, WRONG, ALWAYS);
        pass_time(world, 2 * (INSPECTION_TIME + ROUND_TIME));
        evaluate_mark_saved(world->node, world->node->revision - 1);
        run_event_loop(world);
        assert_gpu(0, "unknown/unconfirmed");
        if (disk_answers)
            evaluate_mark_saved(world->node, world->node->revision);
        pass_time(world, disk_answers ? 0 : SECOND);
        assert_gpu(0, "failed/wrong_result");
    }
}

static void what_keeps_us_from_testing_is_never_a_failure(void **state) {
    static const struct {
        enum fault fault;
        const char *verdict;
    } rows[] = {
        {NO_CODE, "unknown/unsupported"},
        {DENIED, "unknown/permission_denied"},
        {NO_MEMORY, "untested/busy"},
        {KILLED, "unknown/stale"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        WORLD(1);
        inject_fault(world, 0, rows[i].fault, ALWAYS);
        pass_time(world, HOUR);
        assert_gpu(0, rows[i].verdict);
        assert_int_equal(world->devices[0].rounds, 13);
        inject_fault(world, 0, WORKS, ALWAYS);
        pass_time(world, INTERVAL);
        assert_gpu(0, "healthy/ok");
    }
}

static void a_hang_beside_a_job_is_no_strike_though_the_job_has_gone(void **state) {
    WORLD(1);
    world->settings.when_busy = WHEN_BUSY_SHARE;
    reload(world);
    struct gpu_inspection *seen = &world->devices[0].seen;
    seen->access = ACCESS_BUSY;
    seen->telemetry.readings.memory_total_bytes = 1e11;
    seen->telemetry.readings.memory_used_bytes = 1e9;
    inject_fault(world, 0, HANGS, 1);
    pass_time(world, SECOND);
    seen->access = ACCESS_IDLE;
    node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    schedule_inspect_now(world->node);
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
}

static void a_crash_as_the_driver_goes_away_is_no_strike(void **state) {
    WORLD(1);
    inject_fault(world, 0, CRASHES, 1);
    pass_time(world, INSPECTION_TIME + 1);
    world->driver_down = true;
    finish_rounds(world);
    world->driver_down = false;
    pass_time(world, INTERVAL);
    assert_gpu(0, "healthy/ok");
}

static void clear_also_forgets_a_round_that_awaits_confirmation(void **state) {
    WORLD(1);
    inject_fault(world, 0, CRASHES, 1);
    pass_time(world, INSPECTION_TIME + ROUND_TIME);
    assert_gpu(0, "unknown/unconfirmed");
    node_clear(world->node, &ALL, false, now_in(world));
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
}

static void a_wrong_result_outweighs_the_hangs_that_failed_a_gpu(void **state) {
    WORLD(1);
    inject_fault(world, 0, HANGS, 2);
    finish_rounds(world);
    assert_gpu(0, "failed/hung");
    static const enum fault later[] = {WRONG, HANGS, HANGS};
    for (size_t i = 0; i < ARRAY_SIZE(later); i++) {
        inject_fault(world, 0, later[i], 1);
        node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
        finish_rounds(world);
        assert_gpu(0, "failed/wrong_result");
        assert_int_equal(gpu_at(world, 0)->published.verdict.action, ACTION_REPLACE);
    }
}

static void a_hang_on_a_gpu_busy_with_no_visible_job_invalidates_its_pass(void **state) {
    WORLD(2);
    finish_rounds(world);
    for (int i = 0; i < 2; i++)
        inject_fault(world, i, HANGS, 1);
    node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    pass_time(world, SECOND);
    for (int i = 0; i < 2; i++)
        world->devices[i].seen.access = ACCESS_BUSY;
    world->devices[0].seen.owner_unseen = true;
    pass_time(world, HOUR);
    assert_gpu(0, "untested/busy");
    assert_message_has(0, "no visible process");
    assert_int_equal(gpu_at(world, 0)->health.strikes.count, 0);
    assert_gpu(1, "healthy/ok");

    restart(world, SECOND);
    finish_rounds(world);
    assert_gpu(0, "untested/busy");
    world->devices[0].seen.access = ACCESS_IDLE;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void an_interrupted_round_does_not_replace_the_last_in_the_status(void **state) {
    WORLD(1);
    finish_rounds(world);
    inject_fault(world, 0, NO_MEMORY, 1);
    pass_time(world, INTERVAL);
    const struct gpu *gpu = gpu_at(world, 0);
    assert_int_equal(gpu->totals.rounds[OUTCOME_INTERRUPTED], 1);
    assert_string_equal(json_string_value(json_object_get(gpu->totals.last_round, "outcome")),
                        "pass");
}

static void the_nodes_message_counts_the_other_gpus_in_its_state(void **state) {
    WORLD(5);
    for (int i = 1; i < 4; i++)
        inject_fault(world, i, WRONG, ALWAYS);
    finish_rounds(world);
    assert_non_null(strstr(world->node->verdict.message, "0000:02:00.0 (and 2 more): shuffle"));
}

static void no_pause_or_restart_makes_an_untestable_gpu_healthy(void **state) {
    WORLD(2);
    finish_rounds(world);
    inject_fault(world, 0, NO_CODE, ALWAYS);
    world->devices[1].seen.access = ACCESS_PERMISSION_DENIED;
    pass_time(world, INTERVAL);
    assert_gpu(0, "unknown/unsupported");
    assert_gpu(1, "unknown/permission_denied");
    restart(world, SECOND);
    for (int i = 0; i < 2; i++)
        assert_gpu(i, "unknown/starting");
    node_pause(world->node, UNKNOWN, "", now_in(world));
    finish_rounds(world);
    for (int i = 0; i < 2; i++)
        assert_gpu(i, "untested/paused");
}

static void the_retries_of_a_full_round_wait_for_a_job_that_shares_the_gpu(void **state) {
    WORLD(1);
    struct device *device = &world->devices[0];
    device->seen.telemetry.readings.memory_total_bytes = 8e10;
    device->seen.telemetry.readings.memory_used_bytes = 0;
    world->settings.when_busy = WHEN_BUSY_SHARE;
    reload(world);
    finish_rounds(world);
    inject_fault(world, 0, WRONG, 1);
    node_request_rounds(world->node, &ALL, LEVEL_FULL, now_in(world));
    pass_time(world, INSPECTION_TIME + ROUND_TIME);
    const int64_t seed = device->plan.seed;
    node_hold(world->node, &ALL, "job", now_in(world));
    pass_time(world, HOUR);
    assert_gpu(0, "degraded/intermittent");
    assert_true(device->plan.beside_job && device->plan.level == LEVEL_QUICK);
    assert_uint_in_range(device->rounds, 12, 16);

    inject_fault(world, 0, WRONG, 1);
    node_release(world->node, &ALL, "job");
    finish_rounds(world);
    assert_true(device->plan.seed == seed && device->plan.level == LEVEL_FULL);
    assert_gpu(0, "failed/wrong_result");
}

static void a_round_that_leaves_a_probe_out_is_no_pass(void **state) {
    WORLD(1);
    world->devices[0].skips_shuffle = true;
    finish_rounds(world);
    assert_gpu(0, "unknown/incomplete");
    assert_message_has(0, "left out shuffle");
}

// Format 2 kept one round, and whether a full one was to follow it.
static void a_retest_of_an_earlier_release_keeps_its_meaning(void **state) {
    for (int then_full = 0; then_full <= 1; then_full++) {
        WORLD(1);
        finish_rounds(world);
        CLEANUP(freep) char *now = stored_format(world->node);
        json_auto_t *stored = json_loads(now, 0, NULL);
        json_t *gpu = json_array_get(json_object_get(stored, "gpus"), 0);
        json_object_set_new(stored, "format", json_integer(2));
        json_object_del(gpu, "retests");
        json_object_update_new(gpu, json_pack("{s[ss] s{ss si ss sb}}", "owed", "wrong_result",
                                              "hung", "replay", "level", "quick", "seed", 77,
                                              "probe", "shuffle", "then_full", then_full));
        CLEANUP(freep) char *earlier = json_dumps(stored, 0);
        world->devices[0].rounds = 0;
        start_daemon(world, earlier);
        assert_message_has(0, "a quick round with seed 77");
        finish_rounds(world);
        assert_gpu(0, "healthy/ok");
        assert_int_equal(world->devices[0].rounds, 1 + then_full);
        assert_int_equal(world->devices[0].plan.level, then_full ? LEVEL_FULL : LEVEL_QUICK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_retries_of_a_full_round_wait_for_a_job_that_shares_the_gpu),
        cmocka_unit_test(a_round_that_leaves_a_probe_out_is_no_pass),
        cmocka_unit_test(a_retest_of_an_earlier_release_keeps_its_meaning),
        cmocka_unit_test(only_a_completed_round_makes_a_gpu_healthy),
        cmocka_unit_test(the_second_strike_fails_a_gpu_by_its_kind),
        cmocka_unit_test(a_failure_is_latched_until_it_is_cleared),
        cmocka_unit_test(one_strike_is_retried_three_times_then_deeper_and_degrades_for_a_week),
        cmocka_unit_test(strikes_fail_a_gpu_only_within_a_week),
        cmocka_unit_test(a_full_round_is_retried_at_its_level_also_after_a_restart),
        cmocka_unit_test(retries_wait_for_a_job_without_leaving_the_gpu_unknown),
        cmocka_unit_test(a_reboot_or_a_new_driver_wipes_all_but_wrong_results),
        cmocka_unit_test(a_job_that_starts_in_mid_round_causes_no_strike),
        cmocka_unit_test(a_hang_counts_when_the_inspector_hangs_too),
        cmocka_unit_test(a_gpu_whose_worker_cannot_be_killed_gets_no_second),
        cmocka_unit_test(advisory_probes_only_degrade_and_rounds_go_on),
        cmocka_unit_test(a_reload_changes_no_verdict),
        cmocka_unit_test(a_fault_on_every_unit_points_to_software),
        cmocka_unit_test(a_failure_is_announced_once_stored_or_after_a_second),
        cmocka_unit_test(what_keeps_us_from_testing_is_never_a_failure),
        cmocka_unit_test(a_hang_beside_a_job_is_no_strike_though_the_job_has_gone),
        cmocka_unit_test(a_crash_as_the_driver_goes_away_is_no_strike),
        cmocka_unit_test(clear_also_forgets_a_round_that_awaits_confirmation),
        cmocka_unit_test(a_wrong_result_outweighs_the_hangs_that_failed_a_gpu),
        cmocka_unit_test(a_hang_on_a_gpu_busy_with_no_visible_job_invalidates_its_pass),
        cmocka_unit_test(an_interrupted_round_does_not_replace_the_last_in_the_status),
        cmocka_unit_test(the_nodes_message_counts_the_other_gpus_in_its_state),
        cmocka_unit_test(no_pause_or_restart_makes_an_untestable_gpu_healthy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
