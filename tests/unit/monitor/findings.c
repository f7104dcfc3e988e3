// The table of kinds, retests, the causes of failures and requests, in simulated time.

#include <stdio.h>

#include "cli/summary.h"
#include "tests/unit/monitor/world.h"

static bool has(const struct world *world, int slot, enum finding_kind kind) {
    return findings_find(&gpu_at(world, slot)->health.findings, kind);
}

static void clear_all(struct world *world) {
    node_clear(world->node, &ALL, false, now_in(world));
    run_event_loop(world);
}

static void the_manual_has_the_table_of_kinds(void **state) {
    static const char *const phrases[] = {"`clear`",
                                          "a reboot",
                                          "another driver",
                                          "the driver clearing the flag",
                                          "its return",
                                          "another card",
                                          "its strikes expiring",
                                          "a good round",
                                          "ten good minutes",
                                          "24 quiet hours",
                                          "7 quiet days"};
    (void)state;
    char line[1024];
    FILE *manual = fopen("../docs/findings.md", "re");
    while (fgets(line, sizeof line, manual) && strncmp(line, "|---", 4) != 0)
        continue;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        const enum reason reason = kind_rules[kind].reason;
        char row[256], close_reasons[128] = "";
        for (size_t why = 0; why < ARRAY_SIZE(phrases); why++)
            if (kind_is_closed_by(kind, (enum close_reason)why))
                TEXT_APPEND(close_reasons, "%s%s", *close_reasons ? ", " : "", phrases[why]);
        TEXT_FORMAT(row, "| `%s` | %s | `%s` | %s |", name_of(&finding_kind_names, kind),
                    name_of(&verdict_state_names, reason_state(reason)),
                    name_of(&verdict_reason_names, reason), close_reasons);
        assert_non_null(fgets(line, sizeof line, manual));
        line[strlen(row)] = '\0';
        assert_string_equal(line, row);
    }
    assert_string_equal(fgets(line, sizeof line, manual), "\n");
    fclose(manual);
}

static void no_two_kinds_or_reasons_share_a_rank(void **state) {
    (void)state;
    for (enum finding_kind one = 0; one < FINDING_KIND_COUNT; one++)
        for (enum finding_kind other = 0; other < one; other++)
            assert_true(kind_is_worse(one, other) != kind_is_worse(other, one));
    for (enum reason one = 0; one < REASON_COUNT; one++)
        for (enum reason other = 0; other < one; other++)
            assert_true(reason_is_worse(one, other) != reason_is_worse(other, one));
}

static void a_round_beside_a_job_is_no_retest(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, 2);
    world->settings.when_busy = WHEN_BUSY_SHARE;
    reload(world);
    finish_rounds(world);
    struct gpu_inspection *seen = &world->devices[0].seen;
    seen->access = ACCESS_BUSY;
    seen->telemetry.readings.memory_total_bytes = 1e11;
    seen->telemetry.readings.memory_used_bytes = 1e9;
    clear_all(world);
    pass_time(world, HOUR);
    assert_gpu(0, "failed/wrong_result");
    assert_message_has(0, "a job is using it");
    seen->access = ACCESS_ON_REQUEST;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void a_retest_must_run_the_failed_probe_unless_that_is_advisory(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, 2);
    finish_rounds(world);
    world->devices[0].skips_shuffle = true;
    clear_all(world);
    const int64_t ticket = node_request_rounds(world->node, &ALL, LEVEL_FULL, now_in(world));
    pass_time(world, HOUR);
    assert_true(node_request_is_complete(world->node, &ALL, ticket, LEVEL_FULL));
    assert_message_has(0, "left out shuffle");
    assert_uint_in_range(world->devices[0].rounds, 3, 20);
    world->settings.advisory = PROBE_BIT(PROBE_shuffle);
    reload(world);
    pass_time(world, INTERVAL);
    assert_gpu(0, "healthy/ok");
}

static void a_cleared_gpu_passes_its_retest_once_the_failing_probe_is_advisory(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, ALWAYS);
    finish_rounds(world);
    world->settings.advisory = PROBE_BIT(PROBE_shuffle);
    reload(world);
    clear_all(world);
    finish_rounds(world);
    assert_gpu(0, "degraded/advisory");
}

static void a_hang_and_a_fatal_event_need_a_replay_and_a_full_round(void **state) {
    WORLD(1);
    inject_fault(world, 0, HANGS, 2);
    finish_rounds(world);
    const int64_t seed = world->devices[0].plan.seed;
    log_event(world, 0, "xid 79", SEVERITY_FATAL);
    pass_time(world, MINUTE);
    reboot(world);
    pass_time(world, INSPECTION_TIME + ROUND_TIME);
    assert_int_equal(world->devices[0].plan.seed, seed);
    assert_gpu(0, "failed/hardware_error");
    finish_rounds(world);
    assert_int_equal(world->devices[0].plan.level, LEVEL_FULL);
    assert_gpu(0, "healthy/ok");
}

static void clear_forgets_no_gpu_whose_driver_is_only_down(void **state) {
    WORLD(1);
    finish_rounds(world);
    world->driver_down = true;
    pass_time(world, HOUR);
    node_pause(world->node, UNKNOWN, "", now_in(world));
    clear_all(world);
    assert_node("failed/missing");
}

static void a_probe_that_is_unvalidated_only_degrades_but_for_an_odd_unit(void **state) {
    WORLD(3);
    for (int i = 0; i < 3; i++) {
        inject_fault(world, i, i == 0 ? CRASHES : WRONG, ALWAYS);
        world->devices[i].unvalidated = true;
    }
    world->devices[1].units_wrong = UNITS;
    world->settings.fail_on = KIND_BIT(FINDING_INTERMITTENT);
    reload(world);
    pass_time(world, HOUR);
    assert_gpu(0, "degraded/advisory");
    assert_gpu(1, "degraded/advisory");
    assert_gpu(2, "failed/wrong_result");
}

static void units_that_cannot_be_told_apart_are_partial_coverage(void **state) {
    WORLD(1);
    world->devices[0].units_confused = true;
    pass_time(world, HOUR);
    assert_gpu(0, "degraded/partial_coverage");
}

static void the_deeper_retry_can_fail_a_gpu_and_keeps_no_job_waiting(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, 1);
    pass_time(world, 4 * (INSPECTION_TIME + ROUND_TIME) + INSPECTION_TIME);
    assert_int_equal(world->devices[0].plan.level, LEVEL_FULL);
    assert_false(node_has_verdict_pending(world->node, &ALL, now_in(world).steady + 1));
    node_hold(world->node, &ALL, "job", now_in(world));
    pass_time(world, HOUR);
    inject_fault(world, 0, WRONG, 1);
    node_release(world->node, &ALL, "job");
    finish_rounds(world);
    assert_int_equal(world->devices[0].plan.level, LEVEL_FULL);
    assert_gpu(0, "failed/wrong_result");
}

static void errors_on_a_link_count_by_their_rate(void **state) {
    WORLD(2);
    for (int i = 0; i < 2; i++)
        world->devices[i].seen.telemetry.readings.pcie_errors = 0;
    for (int minute = 0; minute < 600; minute++) {
        world->devices[0].seen.telemetry.readings.pcie_errors += 15;
        world->devices[1].seen.telemetry.readings.pcie_errors += 25;
        pass_time(world, MINUTE);
    }
    assert_false(has(world, 0, FINDING_PCIE_ERRORS));
    pass_time(world, DAY - 2 * MINUTE);
    assert_true(has(world, 1, FINDING_PCIE_ERRORS));
    pass_time(world, 2 * MINUTE);
    assert_node("healthy/ok");

    node_pause(world->node, 7 * DAY, "", now_in(world));
    world->devices[0].seen.telemetry.readings.pcie_errors += 50000;
    pass_time(world, 7 * DAY + MINUTE);
    assert_node("healthy/ok");
}

static void a_link_that_was_up_counts_as_down_until_clear_is_forced(void **state) {
    WORLD(1);
    struct readings *readings = &world->devices[0].seen.telemetry.readings;
    readings->links_up = 18;
    finish_rounds(world);
    readings->links_up = 17;
    pass_time(world, 2 * MINUTE);
    reboot(world);
    readings->links_up = 17;
    pass_time(world, HOUR);
    clear_all(world);
    pass_time(world, HOUR);
    assert_message_has(0, "17 of its 18 links");
    node_clear(world->node, &ALL, true, now_in(world));
    pass_time(world, HOUR);
    assert_gpu(0, "healthy/ok");
}

static void a_gpu_handed_to_virtual_machines_does_not_flap(void **state) {
    static const enum gpu_access steps[] = {ACCESS_MISSING, ACCESS_UNSUPPORTED, ACCESS_MISSING,
                                            ACCESS_IDLE};
    WORLD(1);
    finish_rounds(world);
    for (size_t i = 0; i < 5 * ARRAY_SIZE(steps); i++) {
        world->devices[0].seen.access = steps[i % ARRAY_SIZE(steps)];
        pass_time(world, MINUTE);
    }
    assert_gpu(0, "healthy/ok");
}

static void a_hold_after_a_hang_does_not_excuse_it(void **state) {
    WORLD(1);
    inject_fault(world, 0, HANGS, ALWAYS);
    pass_time(world, INSPECTION_TIME + world->settings.timeout);
    node_hold(world->node, &ALL, "job", now_in(world));
    finish_rounds(world);
    assert_int_equal(gpu_at(world, 0)->health.strikes.count, 1);
    assert_true(gpu_may_be_hung(gpu_at(world, 0)));
}

static void an_outdated_inspection_lets_no_round_start(void **state) {
    WORLD(1);
    world->inspection_age = 4 * SECOND;
    pass_time(world, INSPECTION_TIME);
    world->devices[0].seen.access = ACCESS_BUSY;
    finish_rounds(world);
    assert_int_equal(world->devices[0].rounds, 0);
}

static void requests_that_come_faster_than_inspections_are_all_answered(void **state) {
    WORLD(2);
    finish_rounds(world);
    world->devices[1].seen.access = ACCESS_BUSY;
    node_request_rounds(world->node, &ALL, LEVEL_FULL, now_in(world));
    for (int i = 0; i < 1000; i++) {
        const int64_t ticket = node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
        pass_time(world, INSPECTION_TIME * 2 / 3);
        assert_true(i < 60 ||
                    node_request_is_complete(world->node, &ALL, ticket - 60, LEVEL_QUICK));
        assert_gpu(0, "healthy/ok");
    }
    assert_int_equal(world->devices[0].plan.level, LEVEL_QUICK);
}

static void a_hold_on_all_waits_for_gpus_until_it_is_released(void **state) {
    WORLD(1);
    node_hold(world->node, &ALL, "job", now_in(world));
    restart(world, SECOND);
    insert_card(world, 1, 1);
    finish_rounds(world);
    assert_int_equal(world->devices[0].rounds + world->devices[1].rounds, 0);
    for (int i = 0; i < 2; i++)
        node_release(world->node, names_of(world, i), "job");
    insert_card(world, 2, 2);
    pass_time(world, MINUTE);
    assert_node("healthy/ok");
}

static void skip_all_waits_for_the_whole_node(void **state) {
    WORLD(2);
    world->settings.when_busy = WHEN_BUSY_SKIP_ALL;
    world->settings.exclude = *names_of(world, 1);
    world->devices[1].seen.access = ACCESS_BUSY;
    reload(world);
    pass_time(world, HOUR);
    assert_gpu(0, "untested/busy");
    assert_message_has(0, "0000:02:00.0");
    world->devices[1].seen.access = ACCESS_IDLE;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void a_reboot_closes_a_switch_failure_and_every_gpu_needs_a_retest(void **state) {
    WORLD(2);
    world->switch_event = (struct driver_event){"sxid 20034", SEVERITY_FATAL, 1, 1};
    finish_rounds(world);
    assert_node("failed/hardware_error");
    world->devices[1].seen.access = ACCESS_BUSY;
    reboot(world);
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
    assert_gpu(1, "failed/hardware_error");
}

static void a_reset_request_that_the_driver_withdrew_opens_no_finding(void **state) {
    WORLD(1);
    world->devices[0].seen.access = ACCESS_BUSY;
    world->devices[0].seen.telemetry.readings.reset_required = 0;
    log_event(world, 0, "xid 154", SEVERITY_FATAL)->requests_reset = true;
    finish_rounds(world);
    assert_gpu(0, "untested/busy");
    world->devices[0].seen.telemetry.readings.reset_required = NAN;
    pass_time(world, MINUTE);
    assert_gpu(0, "untested/busy");
}

static void an_unsupported_probe_does_not_retest_its_wrong_result(void **state) {
    WORLD(2);
    inject_fault(world, 0, WRONG, 2);
    inject_fault(world, 1, DRIVER_ERROR, 2);
    finish_rounds(world);
    world->devices[0].refuses_shuffle = world->devices[1].refuses_shuffle = true;
    clear_all(world);
    pass_time(world, HOUR);
    assert_gpu(0, "failed/wrong_result");
    assert_message_has(0, "left out shuffle");
    assert_gpu(1, "healthy/ok");
}

static void a_probe_that_is_now_wrong_on_all_units_does_not_pass_its_retest(void **state) {
    WORLD(1);
    world->devices[0].unvalidated = true;
    inject_fault(world, 0, WRONG, ALWAYS);
    finish_rounds(world);
    assert_gpu(0, "failed/wrong_result");
    world->devices[0].units_wrong = UNITS;
    clear_all(world);
    pass_time(world, HOUR);
    assert_gpu(0, "failed/wrong_result");
    assert_message_has(0, "did not pass shuffle");
}

static void a_round_that_an_advisory_probe_cuts_short_is_no_retest(void **state) {
    WORLD(2);
    world->settings.advisory = PROBE_BIT(PROBE_shuffle);
    reload(world);
    finish_rounds(world);
    node_fail(world->node, &ALL, "NaNs", now_in(world));
    for (int i = 0; i < 2; i++)
        inject_fault(world, i, CRASHES, ALWAYS);
    world->devices[1].unvalidated = true; // such probes run last
    clear_all(world);
    pass_time(world, HOUR);
    assert_gpu(0, "failed/reported");
    assert_message_has(0, "left out");
    assert_uint_in_range(world->devices[0].rounds, 3, 8);
    assert_gpu(1, "degraded/advisory");
}

static void a_round_that_is_still_slow_does_not_pass_the_retest(void **state) {
    WORLD(2);
    world->settings.fail_on = KIND_BIT(FINDING_SLOW) | KIND_BIT(FINDING_PARTIAL_COVERAGE);
    world->devices[0].slow_unit = 1;
    world->devices[1].units_confused = true;
    reload(world);
    pass_time(world, HOUR);
    clear_all(world);
    for (int minute = 0; minute < 20; minute++) {
        pass_time(world, MINUTE);
        for (int i = 0; i < 2; i++)
            assert_gpu(i, "failed/hardware_error");
    }
    assert_true(has(world, 0, FINDING_SLOW) && has(world, 1, FINDING_PARTIAL_COVERAGE));
    world->devices[0].slow_unit = UNKNOWN;
    world->devices[1].units_confused = false;
    clear_all(world);
    finish_rounds(world);
    assert_node("healthy/ok");
}

static void a_site_that_ignores_advisory_probes_goes_by_the_others(void **state) {
    WORLD(2);
    inject_fault(world, 0, WRONG, ALWAYS);
    inject_fault(world, 1, CRASHES, ALWAYS);
    world->settings.advisory = PROBE_BIT(PROBE_shuffle);
    reload(world);
    pass_time(world, HOUR + MINUTE);
    assert_node("degraded/advisory");
    world->settings.ignore = KIND_BIT(FINDING_ADVISORY);
    reload(world);
    for (int i = 0; i < 100; i++) {
        finish_rounds(world);
        assert_true(has(world, 0, FINDING_ADVISORY));
        assert_gpu(0, "healthy/ok");
        assert_gpu(1, "unknown/incomplete");
    }
}

static void clear_keeps_an_unseen_event_of_a_gpu_that_has_not_failed(void **state) {
    WORLD(3);
    log_event(world, 0, "xid 79", SEVERITY_FATAL);
    log_event(world, 1, "xid 94", SEVERITY_WARNING);
    finish_rounds(world);
    node_pause(world->node, MINUTE, "", now_in(world));
    for (int i = 0; i < 3; i++)
        log_event(world, i, "xid 79", SEVERITY_FATAL);
    world->switch_event = (struct driver_event){"sxid 20034", SEVERITY_FATAL, 1, world->elapsed};
    pass_time(world, SECOND);
    clear_all(world);
    pass_time(world, HOUR);
    assert_gpu(0, "healthy/ok");
    assert_false(has(world, 1, FINDING_WARNING_EVENT));
    assert_true(has(world, 1, FINDING_FATAL_EVENT) && has(world, 2, FINDING_FATAL_EVENT));
    assert_non_null(findings_find(&world->node->findings, FINDING_FATAL_EVENT));
}

static void a_new_card_is_not_blamed_for_what_its_slot_has_logged(void **state) {
    WORLD(1);
    log_event(world, 0, "xid 79", SEVERITY_FATAL);
    finish_rounds(world);
    TEXT_SET(world->devices[0].seen.identity.uuid, "GPU-new");
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
    log_event(world, 0, "xid 79", SEVERITY_FATAL);
    pass_time(world, MINUTE);
    assert_gpu(0, "failed/hardware_error");
}

static void a_new_card_in_a_slot_that_lost_one_needs_a_full_round(void **state) {
    WORLD(1);
    finish_rounds(world);
    world->devices[0].absent = true;
    pass_time(world, MINUTE);
    insert_card(world, 0, 7);
    world->devices[0].seen.access = ACCESS_BUSY;
    pass_time(world, MINUTE);
    assert_gpu(0, "failed/missing");
    assert_false(has(world, 0, FINDING_MISSING));
    world->devices[0].seen.access = ACCESS_IDLE;
    pass_time(world, MINUTE);
    assert_int_equal(world->devices[0].plan.level, LEVEL_FULL);
    pass_time(world, HOUR);
    assert_gpu(0, "healthy/ok");
    assert_int_equal(world->devices[0].plan.level, LEVEL_QUICK);
}

static void a_clock_that_is_set_back_makes_no_pass_younger(void **state) {
    WORLD(1);
    finish_rounds(world);
    node_pause(world->node, UNKNOWN, "", now_in(world));
    pass_time(world, 2 * HOUR);
    world->wall_offset -= 90 * MINUTE;
    json_auto_t *status = status_to_json(world->node, now_in(world));
    assert_int_equal(summarise(status, &ALL, &(struct pass_rules){.max_age = HOUR}).state,
                     STATE_UNTESTED);
    assert_int_equal(summarise(status, &ALL, &(struct pass_rules){.max_age = 3 * HOUR}).state,
                     STATE_HEALTHY);
}

static void retries_that_cannot_run_answer_a_request_and_do_not_loop(void **state) {
    static const enum fault faults[] = {NO_CODE, DENIED, NO_MEMORY, KILLED, TRUNCATED_PROGRAM};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        WORLD(1);
        inject_fault(world, 0, WRONG, 1);
        pass_time(world, INSPECTION_TIME);
        inject_fault(world, 0, faults[i], ALWAYS);
        const int64_t ticket = node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
        finish_rounds(world);
        assert_true(node_request_is_complete(world->node, &ALL, ticket, LEVEL_QUICK));
        assert_uint_in_range(world->devices[0].rounds, 2, 3);
    }
}

static void a_failed_quick_and_a_failed_full_round_both_need_a_retest(void **state) {
    for (int full_first = 0; full_first <= 1; full_first++) {
        WORLD(1);
        finish_rounds(world);
        for (int step = 0; step <= 1; step++) {
            const bool full = step != full_first;
            inject_fault(world, 0, full ? CRASHES : WRONG, ALWAYS);
            node_request_rounds(world->node, &ALL, full ? LEVEL_FULL : LEVEL_QUICK, now_in(world));
            finish_rounds(world);
        }
        inject_fault(world, 0, WORKS, 0);
        clear_all(world);
        restart(world, SECOND);
        pass_time(world, 2 * INSPECTION_TIME + ROUND_TIME);
        assert_gpu(0, full_first ? "failed/wrong_result" : "failed/crashed");
        finish_rounds(world);
        assert_int_equal(world->devices[0].plan.level, full_first ? LEVEL_QUICK : LEVEL_FULL);
        assert_gpu(0, "healthy/ok");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_has_the_table_of_kinds),
        cmocka_unit_test(no_two_kinds_or_reasons_share_a_rank),
        cmocka_unit_test(a_round_beside_a_job_is_no_retest),
        cmocka_unit_test(a_retest_must_run_the_failed_probe_unless_that_is_advisory),
        cmocka_unit_test(a_cleared_gpu_passes_its_retest_once_the_failing_probe_is_advisory),
        cmocka_unit_test(a_hang_and_a_fatal_event_need_a_replay_and_a_full_round),
        cmocka_unit_test(clear_forgets_no_gpu_whose_driver_is_only_down),
        cmocka_unit_test(a_probe_that_is_unvalidated_only_degrades_but_for_an_odd_unit),
        cmocka_unit_test(units_that_cannot_be_told_apart_are_partial_coverage),
        cmocka_unit_test(the_deeper_retry_can_fail_a_gpu_and_keeps_no_job_waiting),
        cmocka_unit_test(errors_on_a_link_count_by_their_rate),
        cmocka_unit_test(a_link_that_was_up_counts_as_down_until_clear_is_forced),
        cmocka_unit_test(a_gpu_handed_to_virtual_machines_does_not_flap),
        cmocka_unit_test(a_hold_after_a_hang_does_not_excuse_it),
        cmocka_unit_test(an_outdated_inspection_lets_no_round_start),
        cmocka_unit_test(requests_that_come_faster_than_inspections_are_all_answered),
        cmocka_unit_test(a_hold_on_all_waits_for_gpus_until_it_is_released),
        cmocka_unit_test(skip_all_waits_for_the_whole_node),
        cmocka_unit_test(a_reboot_closes_a_switch_failure_and_every_gpu_needs_a_retest),
        cmocka_unit_test(a_reset_request_that_the_driver_withdrew_opens_no_finding),
        cmocka_unit_test(an_unsupported_probe_does_not_retest_its_wrong_result),
        cmocka_unit_test(a_probe_that_is_now_wrong_on_all_units_does_not_pass_its_retest),
        cmocka_unit_test(a_round_that_an_advisory_probe_cuts_short_is_no_retest),
        cmocka_unit_test(a_round_that_is_still_slow_does_not_pass_the_retest),
        cmocka_unit_test(a_site_that_ignores_advisory_probes_goes_by_the_others),
        cmocka_unit_test(clear_keeps_an_unseen_event_of_a_gpu_that_has_not_failed),
        cmocka_unit_test(a_new_card_is_not_blamed_for_what_its_slot_has_logged),
        cmocka_unit_test(a_new_card_in_a_slot_that_lost_one_needs_a_full_round),
        cmocka_unit_test(a_clock_that_is_set_back_makes_no_pass_younger),
        cmocka_unit_test(retries_that_cannot_run_answer_a_request_and_do_not_loop),
        cmocka_unit_test(a_failed_quick_and_a_failed_full_round_both_need_a_retest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
