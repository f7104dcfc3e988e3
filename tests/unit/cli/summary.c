#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "cli/summary.h"

struct trial_node {
    json_t *status;
    struct gpu_names named;
    bool fresh;
    bool any_failed; // among those named
    bool all_passed;
};

static void add_random_gpu(struct trial_node *trial_node, int index, bool naming, unsigned *seed) {
    const enum state state = rand_r(seed) % 2 ? STATE_HEALTHY : (enum state)(rand_r(seed) % 5);
    const bool probed = rand_r(seed) % 4 > 0;
    char id[GPU_ID_SIZE];
    TEXT_FORMAT(id, "0000:%02x:00.0", index + 1);
    json_array_append_new(json_object_get(trial_node->status, "gpus"),
                          json_pack("{ss si ss sb sb}", "id", id, "index", index, "state",
                                    name_of(&verdict_state_names, state), "fresh", probed, "busy",
                                    rand_r(seed) % 2));
    if (is_worse(state, state_of(trial_node->status)))
        json_object_set_new(trial_node->status, "state",
                            json_string(name_of(&verdict_state_names, state)));

    if (naming && index > 0 && rand_r(seed) % 2)
        return;
    if (naming)
        TEXT_SET(trial_node->named.names[trial_node->named.count++], id);
    trial_node->any_failed |= state == STATE_FAILED;
    trial_node->all_passed &= state == STATE_HEALTHY && (probed || !trial_node->fresh);
}

static void only_passes_are_healthy_and_only_failures_fail(void **state) {
    unsigned seed = 4;
    for (int trial = 0; trial < 5000; trial++) {
        json_auto_t *status = json_pack("{ss s[]}", "state", "healthy", "gpus");
        const int count = rand_r(&seed) % 5;
        struct trial_node trial_node = {status, .fresh = rand_r(&seed) % 2,
                                        .all_passed = count > 0};
        const bool naming = rand_r(&seed) % 2;
        for (int index = 0; index < count; index++)
            add_random_gpu(&trial_node, index, naming, &seed);
        if (naming && rand_r(&seed) % 4 == 0) {
            TEXT_SET(trial_node.named.names[trial_node.named.count++], "/dev/absent");
            trial_node.all_passed = false;
        }

        const struct summary summary =
            summarise(status, &trial_node.named, &(struct pass_rules){trial_node.fresh, UNKNOWN});
        assert_int_equal(summary.state == STATE_HEALTHY, trial_node.all_passed);
        assert_int_equal(summary.state == STATE_FAILED, trial_node.any_failed);
    }
}

static void any_message_makes_one_line_that_its_consumer_takes(void **state) {
    static const char *const pieces[] = {"a", " ", "|", "\n", "é", "語", "😀", "\033[31m"};
    unsigned seed = 5;
    for (int trial = 0; trial < 2000; trial++) {
        struct summary summary = {.state = STATE_FAILED, .reason = "hung"};
        char *end = summary.message;
        for (int count = rand_r(&seed) % 100; count > 0; count--)
            end = stpcpy(end, pieces[(size_t)rand_r(&seed) % ARRAY_SIZE(pieces)]);

        char line[CHECK_LINE_SIZE];
        summary_line(&summary, CONSUMER_NPD, line);
        json_auto_t *valid_utf8 = json_string(line);
        assert_non_null(valid_utf8);
        assert_uint_in_range(strlen(line), 1, 79);
        assert_null(strpbrk(line, "|\n\033"));
        assert_memory_equal(line, "failed: hung: ", 14);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_passes_are_healthy_and_only_failures_fail),
        cmocka_unit_test(any_message_makes_one_line_that_its_consumer_takes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
