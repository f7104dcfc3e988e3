// The stored verdicts against crashes, damage and other releases.

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "monitor/store/files.h"
#include "tests/unit/monitor/world.h"

static struct verdict_files files;

static const char *copy_path(int copy) {
    static char path[PATH_MAX];
    TEXT_FORMAT(path, "%s/verdicts.%d", files.folder, copy);
    return path;
}

static void start_afresh(void) {
    for (int copy = 0; copy < VERDICT_COPIES; copy++)
        unlink(copy_path(copy));
    files.sequence = 0;
}

static void overwrite(int copy, long at, const char *text) {
    FILE *file = fopen(copy_path(copy), "r+");
    fseek(file, at, SEEK_SET);
    fputs(text, file);
    fclose(file);
}

static int read_back(const char *expected) {
    char error[MESSAGE_SIZE];
    CLEANUP(freep) char *stored = NULL;
    const int result = verdict_files_read(&files, &stored, error);
    if (expected)
        assert_string_equal(result == 0 ? stored : error, expected);
    return result;
}

static void a_write_that_is_torn_anywhere_leaves_the_one_before(void **state) {
    (void)state;
    start_afresh();
    assert_int_equal(read_back(NULL), -ENOENT);
    assert_int_equal(verdict_files_write(&files, "the old and longer one"), 0);
    const long length = (long)strlen("gpuvet-verdicts 1 2 3 0123456789abcdef\nnew");
    for (long at = 0; at < length; at++) {
        assert_int_equal(verdict_files_write(&files, "new"), 0);
        read_back("new");
        overwrite(files.newest, at, "#");
        read_back("the old and longer one");
    }
}

static void damage_to_both_copies_is_reported(void **state) {
    (void)state;
    start_afresh();
    for (int copy = 0; copy < VERDICT_COPIES; copy++) {
        assert_int_equal(verdict_files_write(&files, "verdicts"), 0);
        assert_int_equal(truncate(copy_path(files.newest), 43), 0);
    }
    assert_int_equal(read_back(NULL), -EBADMSG);
}

static void either_copy_from_a_later_release_stops_the_reading(void **state) {
    (void)state;
    for (int copy = 0; copy < VERDICT_COPIES; copy++) {
        start_afresh();
        for (int i = 0; i < VERDICT_COPIES; i++)
            assert_int_equal(verdict_files_write(&files, "verdicts"), 0);
        overwrite(copy, 0, "gpuvet-verdicts 4 ");
        assert_int_equal(read_back(NULL), -EPROTONOSUPPORT);
    }
}

static void what_is_stored_comes_back_as_it_was(void **state) {
    WORLD(3);
    inject_fault(world, 0, WRONG, 2);
    inject_fault(world, 1, UNKILLABLE, 1);
    world->devices[2].slow_unit = 1;
    pass_time(world, HOUR);
    node_hold(world->node, &ALL, "job \"1\"", now_in(world));
    node_pause(world->node, DAY, "repairs", now_in(world));
    restart(world, 0);
    assert_gpu(0, "failed/wrong_result");
    assert_message_has(0, "unit 2, lane 63");
    assert_gpu(1, "failed/hung");
    assert_gpu(2, "degraded/slow");
    assert_string_equal(gpu_at(world, 2)->schedule.holds.list[0].owner, "job \"1\"");
    assert_string_equal(world->node->pause.reason, "repairs");
}

static void a_store_that_is_cut_anywhere_is_refused(void **state) {
    WORLD(1);
    finish_rounds(world);
    CLEANUP(freep) char *stored = stored_format(world->node);
    CLEANUP(node_freep) struct node *node = node_new(&world->settings, 0, now_in(world));
    for (size_t length = strlen(stored); length-- > 0;) {
        stored[length] = '\0';
        assert_int_equal(stored_restore(node, stored, now_in(world)), -EBADMSG);
        assert_int_equal(node->gpu_count, 0);
    }
}

static int restore_with_findings(struct world *world, enum finding_kind first,
                                 enum finding_kind second) {
    struct findings *findings = &gpu_at(world, 0)->health.findings;
    *findings = (struct findings){{{first, .open = true}, {second, .open = true}}, .count = 2};
    CLEANUP(freep) char *stored = stored_format(world->node);
    CLEANUP(node_freep) struct node *node = node_new(&world->settings, 0, now_in(world));
    const int error = stored_restore(node, stored, now_in(world));
    return error < 0 ? error : (int)node->gpus[0]->health.findings.list[0].kind;
}

static void stored_findings_are_read_in_any_order_but_not_twice(void **state) {
    WORLD(1);
    finish_rounds(world);
    assert_int_equal(restore_with_findings(world, FINDING_HOT, FINDING_HUNG), FINDING_HUNG);
    assert_int_equal(restore_with_findings(world, FINDING_HUNG, FINDING_HOT), FINDING_HUNG);
    assert_int_equal(restore_with_findings(world, FINDING_HOT, FINDING_HOT), -EBADMSG);
}

static void a_stored_strike_that_no_round_can_give_is_refused(void **state) {
    WORLD(1);
    finish_rounds(world);
    strikes_add(&gpu_at(world, 0)->health.strikes, &(struct strike){FINDING_HOT});
    CLEANUP(freep) char *stored = stored_format(world->node);
    CLEANUP(node_freep) struct node *node = node_new(&world->settings, 0, now_in(world));
    assert_int_equal(stored_restore(node, stored, now_in(world)), -EBADMSG);
}

static int make_folder(void **state) {
    (void)state;
    TEXT_SET(files.folder, "/tmp/gpuvet-XXXXXX");
    return mkdtemp(files.folder) ? 0 : -1;
}

static int remove_folder(void **state) {
    (void)state;
    start_afresh();
    return rmdir(files.folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_that_is_torn_anywhere_leaves_the_one_before),
        cmocka_unit_test(damage_to_both_copies_is_reported),
        cmocka_unit_test(either_copy_from_a_later_release_stops_the_reading),
        cmocka_unit_test(what_is_stored_comes_back_as_it_was),
        cmocka_unit_test(a_store_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(stored_findings_are_read_in_any_order_but_not_twice),
        cmocka_unit_test(a_stored_strike_that_no_round_can_give_is_refused),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
