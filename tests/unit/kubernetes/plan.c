// Which taints and which condition follow from the daemon's verdicts.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "cluster/kubernetes/plan.h"

// A case spells each GPU as one of these letters. Its card's address is its position.
static const struct {
    char letter;
    const char *state, *reason, *finding;
    bool owes_round, has_passed;
} gpu_kinds[] = {
    {'F', "failed", "wrong_result", "wrong_result", false, true},
    {'C', "failed", "wrong_result", NULL, true, true}, // cleared
    {'M', "failed", "missing", "missing", false, true},
    {'R', "failed", "missing", NULL, true, true}, // returned
    {'U', "unknown", "starting", NULL, false, true},
    {'D', "degraded", "slow", NULL, false, true},
    {'N', "untested", "busy", NULL, false, false}, // never tested
    {'B', "untested", "busy", NULL, false, true},
    {'H', "healthy", "ok", NULL, false, true},
};

struct scenario {
    const char *gpus;
    // Letters for the Node: it has a device Plugin, is Tainted, has the Condition, has a finding of
    // its Own, is Unknown as a whole; its driver is Loaded, Away or Stuck; rules are Refused.
    const char *node;
    const char *devices; // the card of each DRA device, which is named by its position
    const char *rules;   // by device, the card that its rule is for, or a space
    const char *expected;
};

static json_t *failure(const char *kind) {
    return kind ? json_pack("[{ss ss}]", "kind", kind, "state", "failed") : json_array();
}

static json_t *status_of(const struct scenario *scenario) {
    json_t *gpus = json_array();
    size_t worst = ARRAY_SIZE(gpu_kinds) - 1;
    for (int at = 0; scenario->gpus[at]; at++) {
        size_t i = 0;
        while (gpu_kinds[i].letter != scenario->gpus[at])
            i++;
        worst = i < worst ? i : worst;
        json_array_append_new(
            gpus, json_pack("{ss ss# ss ss so sb ss?}", "platform", "amd", "card", &"0123"[at], 1,
                            "state", gpu_kinds[i].state, "reason", gpu_kinds[i].reason, "findings",
                            failure(gpu_kinds[i].finding), "owes_round", gpu_kinds[i].owes_round,
                            "last_pass", gpu_kinds[i].has_passed ? "then" : NULL));
    }
    const bool own = strchr(scenario->node, 'O');
    const char *state = strchr(scenario->node, 'U') ? "unknown" : gpu_kinds[worst].state;
    const char *driver = strchr(scenario->node, 'L')   ? "ready"
                         : strchr(scenario->node, 'A') ? "unavailable"
                         : strchr(scenario->node, 'S') ? "hung"
                                                       : NULL;
    return json_pack("{s{ss?} ss ss so so}", "drivers", "amd", driver, "state",
                     own ? "failed" : state, "reason",
                     strchr(scenario->node, 'U') ? "its own" : gpu_kinds[worst].reason, "gpus",
                     gpus, "findings", failure(own ? "missing" : NULL));
}

static json_t *node_of(const char *letters) {
    return json_pack("{s{ss} s{s[{ss ss}]} s{s{ss} s[{ss ss}]}}", "metadata", "name", "one", "spec",
                     "taints", "key", strchr(letters, 'T') ? "gpuvet/failed" : "other", "effect",
                     "NoSchedule", "status", "allocatable", "amd.com/gpu",
                     strchr(letters, 'P') ? "3" : "0", "conditions", "type", "GPUFailed", "status",
                     strchr(letters, 'C') ? "True" : "False");
}

// Devices, or with a `node` the rules for them.
static json_t *list_of(const char *cards, const json_t *node) {
    json_t *items = json_array();
    for (int at = 0; cards[at]; at++) {
        json_auto_t *device = json_pack("{ss ss ss# ss#}", "driver", "gpu.amd.com", "pool", "one",
                                        "device", &"abcd"[at], 1, "card", &cards[at], 1);
        if (cards[at] != ' ')
            json_array_append_new(items, node ? rule_new(node, device, "v1") : json_incref(device));
    }
    return json_pack("{so}", "items", items);
}

// `expected` is the condition ("=" if it stays), then "node" if that is tainted, then each device
// whose rule is added or removed.
static void check(enum taint_mode mode, const struct scenario *scenario) {
    json_auto_t *status = status_of(scenario), *node = node_of(scenario->node);
    json_auto_t *devices = list_of(scenario->devices, NULL),
                *rules = list_of(scenario->rules, node);
    struct assessment assessment;
    assess(status, strchr(scenario->node, 'C'), &assessment);
    const struct plan_input input = {
        &assessment, mode, node, devices, rules, .can_add_rules = !strchr(scenario->node, 'R')};

    enum condition_status condition;
    const bool changes = plan_condition(&assessment, node, &condition);
    char actual[64];
    TEXT_FORMAT(actual, "%s%s",
                changes ? (const char *[]){"True", "Unknown", "False"}[condition] : "=",
                plan_taints_node(&input) ? " node" : "");
    EACH_IN (device, devices, "items")
        if (plan_adds_rule(&input, device))
            TEXT_APPEND(actual, " +%s", text_at(device, "device"));
    EACH_IN (rule, rules, "items")
        if (plan_removes_rule(&input, rule))
            TEXT_APPEND(actual, " -%s", text_at(rule_selector(rule), "device"));
    if (strcmp(actual, scenario->expected) != 0)
        fail_msg("%s on %s: \"%s\", not \"%s\"", scenario->gpus, scenario->node, actual,
                 scenario->expected);
}

#define CHECK(mode, ...) check(TAINT_##mode, &(struct scenario){__VA_ARGS__})

static void a_failure_taints_the_node_until_its_retest_has_passed(void **state) {
    (void)state;
    CHECK(NODE, "HDH", "P", "", "", "False");
    CHECK(NODE, "HFH", "P", "", "", "True node");
    CHECK(NODE, "HFH", "", "012", "", "True node");
    CHECK(NODE, "HHH", "PO", "", "", "True node");
    CHECK(NODE, "HCH", "P", "", "", "True node");
    CHECK(NODE, "HDB", "PTC", "", "", "False");
    CHECK(NONE, "HFH", "PTC", "012", " 1", "True -b");
}

static void doubt_changes_nothing(void **state) {
    (void)state;
    static const char *const doubts[][2] = {
        {"HUH", ""}, {"HNH", ""}, {"", ""}, {"HHH", "U"}, {"UHH", "U"}};
    for (size_t i = 0; i < ARRAY_SIZE(doubts); i++) {
        char clean[8], tainted[8], with_rule[8];
        TEXT_FORMAT(clean, "P%s", doubts[i][1]);
        TEXT_FORMAT(tainted, "PTC%s", doubts[i][1]);
        TEXT_FORMAT(with_rule, "C%s", doubts[i][1]);
        CHECK(NODE, doubts[i][0], clean, "", "", "Unknown");
        CHECK(NODE, doubts[i][0], tainted, "", "", "= node");
        CHECK(DEVICES, doubts[i][0], with_rule, "012", " 1", "=");
    }
}

static void no_driver_is_kept_from_being_installed(void **state) {
    (void)state;
    CHECK(NODE, "HFH", "TC", "", "", "True");
    CHECK(NODE, "MMM", "PO", "", "", "Unknown");
    CHECK(NODE, "MMM", "POA", "", "", "Unknown");
    CHECK(NODE, "RHR", "P", "", "", "Unknown");
    CHECK(NODE, "RRR", "PL", "", "", "Unknown");
    CHECK(DEVICES, "MMM", "", "012", "", "Unknown");
}

static void one_missing_gpu_is_a_failure(void **state) {
    (void)state;
    CHECK(NODE, "HMH", "P", "", "", "True node");
    CHECK(NODE, "HRH", "PC", "", "", "True node");
    CHECK(NODE, "M", "PL", "", "", "True node");
    CHECK(NODE, "MMM", "PS", "", "", "True node");
    CHECK(NODE, "", "POL", "", "", "True node");
}

static void under_dra_each_device_of_the_failed_card_gets_a_rule(void **state) {
    (void)state;
    CHECK(DEVICES, "HFH", "", "0112", "", "True +b +c");
    CHECK(DEVICES, "HFH", "TC", "0112", " 1", "True +c");
    CHECK(DEVICES, "HHH", "C", "012", " 1", "False -b");
    CHECK(DEVICES, "UHH", "C", "012", " 1", "= -b");
    CHECK(DEVICES, "HFH", "C", "102", " 1", "True +a -b");
    CHECK(DEVICES, "HUH", "C", "102", " 1", "= +a -b");
    CHECK(DEVICES, "HFH", "C", "", " 1", "True");
    CHECK(NODE, "HFH", "C", "012", " 1", "True node -b");
}

static void the_node_is_tainted_where_no_rule_would_do(void **state) {
    (void)state;
    CHECK(DEVICES, "HFH", "", "02", "", "True node");
    CHECK(DEVICES, "HFH", "R", "012", "", "True node");
    CHECK(DEVICES, "HFH", "P", "012", "", "True node +b");
    CHECK(DEVICES, "HHH", "O", "012", "", "True node");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_taints_the_node_until_its_retest_has_passed),
        cmocka_unit_test(doubt_changes_nothing),
        cmocka_unit_test(no_driver_is_kept_from_being_installed),
        cmocka_unit_test(one_missing_gpu_is_a_failure),
        cmocka_unit_test(under_dra_each_device_of_the_failed_card_gets_a_rule),
        cmocka_unit_test(the_node_is_tainted_where_no_rule_would_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
