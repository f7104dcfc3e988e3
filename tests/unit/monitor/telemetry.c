// The driver's readings, error counts and events, in simulated time.

#include "tests/unit/monitor/world.h"

static void each_reading_gives_its_verdict_which_stays_when_it_is_unreadable(void **state) {
    static const struct {
        size_t offset;
        double value;
        const char *verdict;
    } rows[] = {
        {offsetof(struct readings, ecc_uncorrected), 1, "failed/hardware_error"},
        {offsetof(struct readings, remap_failed), 1, "failed/hardware_error"},
        {offsetof(struct readings, inforom_corrupt), 1, "failed/hardware_error"},
        {offsetof(struct readings, sensors_failed), 1, "degraded/hardware_warning"},
        {offsetof(struct readings, remap_pending), 1, "degraded/hardware_warning"},
        {offsetof(struct readings, ecc_corrected), 1e6, "degraded/hardware_warning"},
        {offsetof(struct readings, ecc_corrected), 5, "healthy/ok"},
        {offsetof(struct readings, throttled), 1, "degraded/hardware_warning"},
        {offsetof(struct readings, pcie_width), 8, "degraded/hardware_warning"},
        {offsetof(struct readings, pcie_width), 16, "healthy/ok"},
        {offsetof(struct readings, retired_pages), 9, "healthy/ok"},
        {offsetof(struct readings, remapped_rows), 9, "healthy/ok"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        WORLD(1);
        struct readings *readings = &world->devices[0].seen.telemetry.readings;
        double *reading = (double *)((char *)readings + rows[i].offset);
        readings->pcie_max_width = 16;
        finish_rounds(world);
        world->devices[0].seen.access = ACCESS_BUSY;
        *reading = rows[i].value;
        pass_time(world, MINUTE);
        assert_gpu(0, rows[i].verdict);
        world->devices[0].seen.access = ACCESS_IDLE;
        *reading = NAN;
        pass_time(world, 2 * DAY);
        assert_gpu(0, rows[i].verdict);
    }
}

static void a_cleared_event_stays_cleared_and_a_later_one_counts(void **state) {
    static const char *const verdicts[] = {"healthy/ok", "healthy/ok", "degraded/hardware_warning",
                                           "failed/hardware_error"};
    for (enum severity severity = 0; severity <= SEVERITY_FATAL; severity++) {
        WORLD(1);
        reboot(world);
        log_event(world, 0, "xid", severity);
        finish_rounds(world);
        assert_gpu(0, verdicts[severity]);
        node_clear(world->node, &ALL, false, now_in(world));
        restart(world, SECOND);
        pass_time(world, HOUR);
        assert_gpu(0, "healthy/ok");
        log_event(world, 0, "xid", severity);
        pass_time(world, MINUTE);
        assert_gpu(0, verdicts[severity]);
        reboot(world);
        finish_rounds(world);
        assert_gpu(0, "healthy/ok");
        log_event(world, 0, "xid", severity); // earlier in this boot than the clear was in the last
        pass_time(world, MINUTE);
        assert_gpu(0, verdicts[severity]);
    }
}

static void a_cleared_event_stays_cleared_when_a_lost_gpu_returns(void **state) {
    WORLD(1);
    finish_rounds(world);
    log_event(world, 0, "xid", SEVERITY_FATAL);
    world->devices[0].absent = true;
    pass_time(world, MINUTE);
    node_clear(world->node, &ALL, false, now_in(world));
    pass_time(world, MINUTE);
    world->devices[0].absent = false;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void only_errors_since_a_clear_are_new(void **state) {
    static const struct {
        double count, corrected;
        const char *driver;
        bool is_new;
    } steps[] = {
        {3, 0, "1", true},  {3, 0, "1", false}, {NAN, 0, "1", false}, {3, 0, "1", false},
        {4, 0, "1", true},  {0, 0, "1", false}, {2, 0, "1", true},    {1, 9, "1", true},
        {1, 9, "1", false}, {1, 2, "1", true},  {1, 2, "2", true},    {1, 2, "2", false},
    };
    WORLD(1);
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        world->devices[0].seen.telemetry.readings.ecc_uncorrected = steps[i].count;
        world->devices[0].seen.telemetry.readings.ecc_corrected = steps[i].corrected;
        TEXT_SET(world->devices[0].seen.identity.driver, steps[i].driver);
        pass_time(world, MINUTE);
        assert_gpu(0, steps[i].is_new ? "failed/hardware_error" : "healthy/ok");
        restart(world, SECOND);
        if (steps[i].is_new)
            node_clear(world->node, &ALL, false, now_in(world));
    }
}

static void a_link_total_that_fell_is_new_only_if_it_counts_lost_data(void **state) {
    WORLD(2);
    struct readings *first = &world->devices[0].seen.telemetry.readings,
                    *second = &world->devices[1].seen.telemetry.readings;
    first->link_errors_uncorrected = second->link_crc_errors = 1e9;
    pass_time(world, 2 * DAY);
    assert_node("healthy/ok");
    first->link_errors_uncorrected = second->link_crc_errors = 1e8;
    pass_time(world, MINUTE);
    assert_gpu(0, "degraded/hardware_warning");
    assert_gpu(1, "healthy/ok");
}

static void a_gpu_with_a_fatal_event_is_probed_only_on_request(void **state) {
    WORLD(1);
    log_event(world, 0, "xid", SEVERITY_FATAL);
    pass_time(world, HOUR);
    assert_int_equal(world->devices[0].rounds, 0);
    node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    finish_rounds(world);
    assert_int_equal(world->devices[0].rounds, 1);
    assert_gpu(0, "failed/hardware_error");
}

static void memory_is_leaked_after_ten_minutes_without_a_job(void **state) {
    WORLD(1);
    struct gpu_inspection *seen = &world->devices[0].seen;
    double *unowned = &seen->telemetry.readings.memory_unowned_bytes;
    for (int job = 0; job < 3; job++) {
        seen->access = ACCESS_BUSY;
        *unowned = NAN;
        pass_time(world, HOUR);
        seen->access = ACCESS_IDLE;
        *unowned = 45e9;
        pass_time(world, 9 * MINUTE);
        assert_gpu(0, "healthy/ok");
    }
    pass_time(world, 2 * MINUTE);
    assert_message_has(0, "41.9 GiB of its memory are in use by no process");
    assert_gpu(0, "degraded/hardware_warning");
    *unowned = 3e8;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void links_get_a_minute_to_come_up_after_the_driver_starts(void **state) {
    enum { BOOT, RELOAD, UPGRADE };
    for (int start = BOOT; start <= UPGRADE; start++) {
        WORLD(2);
        world->settings.fail_on = KIND_BIT(FINDING_LINK_DOWN);
        reboot(world);
        pass_time(world, start == BOOT ? 0 : HOUR);
        world->driver_down = start == RELOAD;
        pass_time(world, start == RELOAD ? MINUTE : 0);
        world->driver_down = false;
        for (int i = 0; i < 2; i++) {
            if (start == UPGRADE)
                TEXT_SET(world->devices[i].seen.identity.driver, "another");
            world->devices[i].seen.telemetry.readings.links_up = 16;
            world->devices[i].seen.telemetry.readings.links_expected = 18;
        }
        pass_time(world, 50 * SECOND);
        world->devices[0].seen.telemetry.readings.links_up = 18;
        pass_time(world, start == BOOT ? 20 * SECOND : MINUTE);
        assert_gpu(0, "healthy/ok");
        assert_gpu(1, "failed/hardware_error");
    }
}

static void sensors_that_have_gone_degrade_until_they_return_or_a_reboot(void **state) {
    WORLD(2);
    static const double watts[] = {100, NAN};
    for (size_t step = 0; step < ARRAY_SIZE(watts); step++) {
        for (int i = 0; i < 2; i++)
            world->devices[i].seen.telemetry.readings.power_watts = watts[step];
        pass_time(world, MINUTE);
    }
    world->devices[0].seen.telemetry.readings.power_watts = 100;
    pass_time(world, 9 * MINUTE);
    assert_gpu(0, "degraded/hardware_warning");
    pass_time(world, 2 * MINUTE);
    assert_gpu(0, "healthy/ok");
    assert_gpu(1, "degraded/hardware_warning");
    reboot(world);
    pass_time(world, HOUR);
    assert_node("healthy/ok");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reading_gives_its_verdict_which_stays_when_it_is_unreadable),
        cmocka_unit_test(a_cleared_event_stays_cleared_and_a_later_one_counts),
        cmocka_unit_test(a_cleared_event_stays_cleared_when_a_lost_gpu_returns),
        cmocka_unit_test(memory_is_leaked_after_ten_minutes_without_a_job),
        cmocka_unit_test(links_get_a_minute_to_come_up_after_the_driver_starts),
        cmocka_unit_test(sensors_that_have_gone_degrade_until_they_return_or_a_reboot),
        cmocka_unit_test(only_errors_since_a_clear_are_new),
        cmocka_unit_test(a_link_total_that_fell_is_new_only_if_it_counts_lost_data),
        cmocka_unit_test(a_gpu_with_a_fatal_event_is_probed_only_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
