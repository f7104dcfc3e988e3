// GPUs and drivers that come, go, move and are repartitioned, in simulated time.

#include "common/json.h"
#include "tests/unit/monitor/world.h"

// Makes the node one card in `count` partitions.
static void partition(struct world *world, int count) {
    world->device_count = 0;
    for (int i = 0; i < count; i++) {
        insert_card(world, i, 0);
        struct gpu_identity *identity = &world->devices[i].seen.identity;
        TEXT_FORMAT(identity->id, "0000:01:00.%d", i);
        TEXT_SET(identity->card, "0000:01:00.0");
        if (count > 1)
            TEXT_FORMAT(identity->partition, "%s %d", count == 2 ? "DPX" : "CPX", i);
    }
}

// Leaves only what the PCI bus says.
static void unbind(struct device *device, enum gpu_access access) {
    struct gpu_identity *identity = &device->seen.identity;
    identity->uuid[0] = identity->partition[0] = identity->driver[0] = '\0';
    identity->units = UNKNOWN;
    device->seen.access = access;
}

static int watched_count(const struct world *world) {
    int count = 0;
    FOR_EACH_GPU (gpu, world->node)
        count += gpu_is_watched(world->node, gpu);
    return count;
}

static void a_node_without_gpus_is_unknown(void **state) {
    WORLD(0);
    finish_rounds(world);
    assert_node("unknown/no_gpus");
}

static void a_gpu_that_leaves_is_missing_until_it_is_back_and_passes(void **state) {
    WORLD(2);
    finish_rounds(world);
    world->devices[0].absent = true;
    pass_time(world, MINUTE);
    assert_gpu(0, "failed/missing");
    reboot(world);
    assert_gpu(0, "failed/missing");
    world->devices[0].absent = false;
    world->devices[0].seen.access = ACCESS_BUSY;
    pass_time(world, HOUR);
    assert_gpu(0, "failed/missing");
    assert_gpu(1, "healthy/ok");
    world->devices[0].seen.access = ACCESS_IDLE;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void clear_forgets_a_removed_gpu_but_not_one_on_the_bus(void **state) {
    WORLD(3);
    finish_rounds(world);
    world->devices[0].absent = true;
    unbind(&world->devices[1], ACCESS_MISSING);
    pass_time(world, MINUTE);
    node_clear(world->node, &ALL, false, now_in(world));
    finish_rounds(world);
    assert_null(gpu_at(world, 0));
    assert_gpu(1, "failed/missing");
}

static void a_gpu_that_the_runtime_lacks_is_missing(void **state) {
    WORLD(1);
    inject_fault(world, 0, NOT_IN_RUNTIME, 1);
    finish_rounds(world);
    assert_gpu(0, "failed/missing");
    pass_time(world, INTERVAL);
    assert_gpu(0, "healthy/ok");
}

static void an_absent_driver_fails_no_gpu_within_driver_grace(void **state) {
    WORLD(1);
    world->driver_down = true;
    pass_time(world, MINUTE);
    assert_node("unknown/driver_unavailable");
    world->driver_down = false;
    pass_time(world, 6 * SECOND);
    assert_node("healthy/ok");
    world->driver_down = true;
    pass_time(world, 2 * MINUTE);
    assert_gpu(0, "unknown/driver_unavailable");
    pass_time(world, 31 * SECOND);
    assert_gpu(0, "failed/missing");
    world->driver_down = false;
    pass_time(world, MINUTE);
    assert_gpu(0, "healthy/ok");
}

static void a_broken_inspector_fails_no_gpu(void **state) {
    WORLD(1);
    world->settings.expected = 1;
    reload(world);
    finish_rounds(world);
    world->inspector = INSPECTION_BROKEN;
    pass_time(world, DAY);
    assert_node("unknown/driver_unavailable");
}

static void assert_driver(const struct world *world, const char *expected) {
    json_auto_t *status = status_to_json(world->node, now_in(world));
    assert_string_equal(text_at(json_object_get(status, "drivers"), "amd"), expected);
}

static void an_inspector_that_hangs_counts_as_a_driver_that_is_away(void **state) {
    for (int sticks = 0; sticks < 2; sticks++) {
        WORLD(1);
        finish_rounds(world);
        world->inspector = INSPECTION_HUNG;
        world->inspector_sticks = sticks;
        world->inspections = 0;
        pass_time(world, 2 * MINUTE);
        assert_gpu(0, "unknown/driver_unavailable");
        pass_time(world, 10 * SECOND);
        assert_gpu(0, "failed/missing");
        assert_int_equal(world->inspections == 1, sticks);
        assert_driver(world, "hung");
    }
}

static void fewer_cards_than_expected_fail_the_node(void **state) {
    WORLD(0);
    partition(world, 4);
    world->settings.expected = 2;
    reload(world);
    world->driver_down = true;
    pass_time(world, MINUTE);
    assert_node("unknown/driver_unavailable");
    world->driver_down = false;
    finish_rounds(world);
    assert_node("failed/missing");
    insert_card(world, 4, 1);
    world->settings.exclude = *names_of(world, 4);
    reload(world);
    finish_rounds(world);
    assert_node("healthy/ok");
    assert_int_equal(world->devices[4].rounds, 0);
}

static void strikes_follow_a_card_to_another_slot(void **state) {
    WORLD(2);
    inject_fault(world, 0, WRONG, 2);
    finish_rounds(world);
    insert_card(world, 0, 1);
    insert_card(world, 1, 0);
    reboot(world);
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
    assert_gpu(1, "failed/wrong_result");
}

static void a_replaced_card_takes_its_strikes_along_and_brings_them_back(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, 2);
    finish_rounds(world);
    insert_card(world, 0, 7);
    reboot(world);
    finish_rounds(world);
    assert_node("healthy/ok");
    node_clear(world->node, names_of(world, 0), false, now_in(world));
    insert_card(world, 1, 0);
    reboot(world);
    finish_rounds(world);
    assert_gpu(1, "failed/wrong_result");
}

static void an_unreadable_uuid_is_not_another_card(void **state) {
    WORLD(1);
    inject_fault(world, 0, WRONG, 2);
    finish_rounds(world);
    world->devices[0].seen.identity.uuid[0] = '\0';
    pass_time(world, HOUR);
    assert_gpu(0, "failed/wrong_result");
    assert_string_equal(gpu_at(world, 0)->identity.uuid, "GPU-0");
}

static void repartitioning_loses_no_gpu(void **state) {
    WORLD(1);
    static const int modes[] = {8, 2, 1, 2, 8, 1};
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        pass_time(world, 7 * MINUTE);
        partition(world, modes[i]);
        pass_time(world, MINUTE);
        assert_node("healthy/ok");
        assert_int_equal(world->node->gpu_count, modes[i]);
        assert_true(world->devices[modes[i] - 1].rounds > 0);
    }
}

static void a_partition_fails_alone_and_its_card_stays_failed_in_other_modes(void **state) {
    WORLD(0);
    partition(world, 4);
    inject_fault(world, 2, WRONG, 2);
    finish_rounds(world);
    assert_gpu(1, "healthy/ok");
    assert_gpu(2, "failed/wrong_result");
    for (int count = 1; count <= 2; count++) {
        partition(world, count);
        pass_time(world, MINUTE);
        assert_gpu(0, "failed/wrong_result");
        assert_gpu(count - 1, "failed/wrong_result");
    }
    node_clear(world->node, names_of(world, 0), false, now_in(world));
    node_clear(world->node, names_of(world, 1), false, now_in(world));
    partition(world, 4);
    pass_time(world, MINUTE);
    assert_node("healthy/ok");
}

static void one_event_that_all_partitions_saw_is_one_strike(void **state) {
    WORLD(0);
    partition(world, 4);
    for (int i = 0; i < 4; i++)
        inject_fault(world, i, DRIVER_ERROR, 1);
    finish_rounds(world);
    partition(world, 1);
    pass_time(world, MINUTE);
    assert_gpu(0, "degraded/intermittent");
}

static void an_unusable_card_makes_all_its_partitions_unusable(void **state) {
    for (enum gpu_access access = ACCESS_MISSING; access < ACCESS_BUSY; access++) {
        static const char *const verdicts[] = {"failed/missing", "unknown/unsupported",
                                               "unknown/permission_denied"};
        WORLD(0);
        partition(world, 4);
        finish_rounds(world);
        world->device_count = 1;
        unbind(&world->devices[0], access);
        pass_time(world, MINUTE);
        assert_node(verdicts[access]);
        assert_int_equal(watched_count(world), access == ACCESS_MISSING ? 4 : 1);
        partition(world, 4);
        pass_time(world, MINUTE);
        assert_node("healthy/ok");
        assert_int_equal(watched_count(world), 4);
    }
}

static void a_gpu_on_its_way_to_vfio_does_not_stay_missing(void **state) {
    WORLD(1);
    finish_rounds(world);
    unbind(&world->devices[0], ACCESS_MISSING);
    pass_time(world, MINUTE);
    unbind(&world->devices[0], ACCESS_UNSUPPORTED);
    pass_time(world, MINUTE);
    assert_gpu(0, "unknown/unsupported");
}

static void a_hold_outlasts_repartitioning(void **state) {
    WORLD(1);
    finish_rounds(world);
    node_hold(world->node, &ALL, "job", now_in(world));
    partition(world, 2);
    pass_time(world, HOUR);
    assert_gpu(0, "untested/busy");
    assert_gpu(1, "untested/busy");
}

static void each_partition_keeps_its_own_record_when_its_card_moves(void **state) {
    WORLD(0);
    partition(world, 2);
    inject_fault(world, 1, WRONG, 2);
    finish_rounds(world);
    for (int i = 0; i < 2; i++) {
        TEXT_FORMAT(world->devices[i].seen.identity.id, "0000:09:00.%d", i);
        TEXT_SET(world->devices[i].seen.identity.card, "0000:09:00.0");
    }
    reboot(world);
    finish_rounds(world);
    assert_gpu(0, "healthy/ok");
    assert_gpu(1, "failed/wrong_result");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_without_gpus_is_unknown),
        cmocka_unit_test(a_gpu_that_leaves_is_missing_until_it_is_back_and_passes),
        cmocka_unit_test(clear_forgets_a_removed_gpu_but_not_one_on_the_bus),
        cmocka_unit_test(a_gpu_that_the_runtime_lacks_is_missing),
        cmocka_unit_test(an_absent_driver_fails_no_gpu_within_driver_grace),
        cmocka_unit_test(a_broken_inspector_fails_no_gpu),
        cmocka_unit_test(an_inspector_that_hangs_counts_as_a_driver_that_is_away),
        cmocka_unit_test(fewer_cards_than_expected_fail_the_node),
        cmocka_unit_test(strikes_follow_a_card_to_another_slot),
        cmocka_unit_test(a_replaced_card_takes_its_strikes_along_and_brings_them_back),
        cmocka_unit_test(an_unreadable_uuid_is_not_another_card),
        cmocka_unit_test(repartitioning_loses_no_gpu),
        cmocka_unit_test(a_partition_fails_alone_and_its_card_stays_failed_in_other_modes),
        cmocka_unit_test(one_event_that_all_partitions_saw_is_one_strike),
        cmocka_unit_test(an_unusable_card_makes_all_its_partitions_unusable),
        cmocka_unit_test(a_gpu_on_its_way_to_vfio_does_not_stay_missing),
        cmocka_unit_test(a_hold_outlasts_repartitioning),
        cmocka_unit_test(each_partition_keeps_its_own_record_when_its_card_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
