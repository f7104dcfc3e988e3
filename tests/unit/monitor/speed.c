// Slowness and partial coverage, in simulated time.

#include "tests/unit/monitor/world.h"

static void three_bad_rounds_in_a_row_degrade_and_one_good_round_restores(void **state) {
    WORLD(2);
    world->devices[0].slow_unit = 3;
    world->devices[1].units_covered = UNITS - 1;
    finish_rounds(world);
    pass_time(world, INTERVAL);
    assert_node("healthy/ok");
    pass_time(world, INTERVAL);
    assert_gpu(0, "degraded/slow");
    assert_message_has(0, "unit 3 takes 2.0 times");
    assert_gpu(1, "degraded/partial_coverage");
    assert_message_has(1, "3 of 4 units");
    world->devices[0].slow_unit = UNKNOWN;
    world->devices[1].units_covered = UNKNOWN;
    pass_time(world, INTERVAL);
    assert_node("healthy/ok");
}

static void a_different_slow_unit_in_each_round_is_noise(void **state) {
    WORLD(1);
    for (int round = 0; round < 12; round++) {
        world->devices[0].slow_unit = round % UNITS;
        pass_time(world, round == 0 ? MINUTE : INTERVAL);
        assert_node("healthy/ok");
    }
}

static void nothing_is_slow_beside_a_job(void **state) {
    WORLD(1);
    world->settings.when_busy = WHEN_BUSY_SHARE;
    reload(world);
    pass_time(world, HOUR);
    struct device *device = &world->devices[0];
    device->seen.telemetry.readings.memory_total_bytes = 1e11;
    device->seen.telemetry.readings.memory_used_bytes = 1e9;
    device->seen.access = ACCESS_BUSY;
    device->slow_unit = 1;
    device->units_covered = 1;
    device->bandwidth /= 10;
    pass_time(world, HOUR);
    assert_int_equal(device->rounds, 25);
    assert_node("healthy/ok");
}

static void bandwidth_is_slow_under_seven_tenths_of_its_own_best(void **state) {
    WORLD(1);
    pass_time(world, HOUR);
    world->devices[0].bandwidth = 0.71e12;
    pass_time(world, HOUR);
    assert_node("healthy/ok");
    reboot(world);
    world->devices[0].bandwidth = 0.69e12;
    pass_time(world, HOUR);
    assert_node("degraded/slow");
    assert_message_has(0, "memory bandwidth");
    node_clear(world->node, &ALL, false, now_in(world));
    pass_time(world, HOUR);
    assert_node("healthy/ok");
}

static void two_high_readings_do_not_raise_the_best_bandwidth(void **state) {
    WORLD(1);
    pass_time(world, HOUR);
    world->devices[0].bandwidth = 1e13;
    pass_time(world, 2 * INTERVAL);
    world->devices[0].bandwidth = 1e12;
    pass_time(world, HOUR);
    assert_node("healthy/ok");
}

static void bandwidths_compare_within_one_level(void **state) {
    WORLD(1);
    world->devices[0].bandwidth = 3e12;
    for (int i = 0; i < 4; i++) {
        node_request_rounds(world->node, &ALL, LEVEL_FULL, now_in(world));
        finish_rounds(world);
    }
    world->devices[0].bandwidth = 1e12;
    pass_time(world, HOUR);
    assert_node("healthy/ok");
}

static void bandwidth_is_compared_only_with_the_same_model(void **state) {
    WORLD(4);
    world->devices[0].bandwidth = world->devices[3].bandwidth = 0.5e12;
    TEXT_SET(world->devices[3].seen.identity.model, "a lesser model");
    pass_time(world, HOUR);
    assert_gpu(0, "degraded/slow");
    assert_gpu(1, "healthy/ok");
    assert_gpu(3, "healthy/ok");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_bad_rounds_in_a_row_degrade_and_one_good_round_restores),
        cmocka_unit_test(a_different_slow_unit_in_each_round_is_noise),
        cmocka_unit_test(nothing_is_slow_beside_a_job),
        cmocka_unit_test(bandwidth_is_slow_under_seven_tenths_of_its_own_best),
        cmocka_unit_test(two_high_readings_do_not_raise_the_best_bandwidth),
        cmocka_unit_test(bandwidths_compare_within_one_level),
        cmocka_unit_test(bandwidth_is_compared_only_with_the_same_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
