#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "common/round.h"
#include "common/telemetry.h"
#include "http/metrics.h"

static json_t *full_probes(json_t *failures) {
    json_t *probes = json_array();
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        const char *name = name_of(&probe_names, probe);
        json_object_set_new(failures, name, json_integer(0));
        json_array_append_new(probes,
                              json_pack("{ss ss sf sf si}", "name", name, "result", "pass",
                                        "seconds", 0.1, "gpu_seconds", 0.01, "units_covered", 2));
    }
    return probes;
}

static json_t *full_telemetry(void) {
    json_t *telemetry = record_to_json(&readings_record, &(struct readings){0});
    json_t *events = json_array();
    for (int i = 0; i < MAX_DRIVER_EVENTS; i++)
        json_array_append_new(events, json_pack("{so ss si}", "name", json_sprintf("xid %d", i),
                                                "severity", "warning", "count", 1));
    json_object_set_new(telemetry, "events", events);
    return telemetry;
}

// A node of one GPU, of which everything is known.
static int set_up(void **state) {
    json_t *node = json_load_file("unit/http/status.json", 0, NULL);
    json_t *gpu = json_array_get(json_object_get(node, "gpus"), 0);
    json_t *probes = full_probes(json_object_get(gpu, "probe_failures_total"));
    json_object_set_new(json_object_get(gpu, "round"), "probes", probes);
    json_object_set_new(gpu, "telemetry", full_telemetry());
    *state = node;
    return gpu ? 0 : -1;
}

static int tear_down(void **state) {
    json_decref(*state);
    return 0;
}

static json_t *part_of_gpu(json_t *node, const char *key) {
    return json_object_get(json_array_get(json_object_get(node, "gpus"), 0), key);
}

static bool has(const json_t *node, const char *wanted) {
    CLEANUP(freep) char *text = metrics_render(node);
    return strstr(text, wanted) != NULL;
}

#define GPU "{gpu_address=\"0000:01:00.0\""

static void a_gpu_has_at_most_200_series(void **state) {
    CLEANUP(freep) char *text = metrics_render(*state);
    int series = 0;
    for (const char *line = text; *line; line = strchr(line, '\n') + 1)
        series += *line != '#';
    assert_uint_in_range(series, 5 * PROBE_COUNT + MAX_DRIVER_EVENTS, 200);
}

static void values_come_from_the_document(void **state) {
    static const char *const lines[] = {
        "gpuvet_paused 1\n",
        "gpuvet_node_state{state=\"degraded\"} 1\ngpuvet_node_state{state=\"untested\"} 0\n",
        "gpuvet_gpu_reason" GPU ",reason=\"slow\"} 1\n",
        "gpuvet_gpu_last_pass_timestamp_seconds" GPU "} 1798200000\n",
        "gpuvet_gpu_units_slow" GPU "} 1\n",
        "gpuvet_gpu_units_wrong" GPU "} 0\n",
        "gpuvet_gpu_slowest_unit_ratio" GPU "} 2.5\n",
        "gpuvet_gpu_bandwidth_bytes_per_second" GPU ",path=\"memory\"} 3100000000000\n",
        "gpuvet_gpu_driver_events_total" GPU ",event=\"xid 3\",severity=\"warning\"} 1\n",
        "# TYPE gpuvet_gpu_ecc_corrected_total counter\n",
        "# TYPE gpuvet_gpu_memory_total_bytes gauge\n",
        ",model=\"a \\\"b\\\" \\\\ c\\nd\",",
    };
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        if (!has(*state, lines[i]))
            fail_msg("no %s", lines[i]);
}

static void what_is_not_known_has_no_series(void **state) {
    assert_true(has(*state, "gpu_temperature_celsius"));
    json_object_set_new(part_of_gpu(*state, "telemetry"), "temperature_celsius", json_null());
    assert_false(has(*state, "gpu_temperature_celsius"));
}

static void a_probe_that_did_not_run_has_not_failed(void **state) {
    json_t *launch = json_array_get(json_object_get(part_of_gpu(*state, "round"), "probes"), 0);
    json_object_set_new(launch, "result", json_string("timeout"));
    assert_true(has(*state, "gpuvet_probe_success" GPU ",probe=\"launch\"} 0\n"));
    json_object_set_new(launch, "result", json_string("unsupported"));
    assert_false(has(*state, "gpuvet_probe_success" GPU ",probe=\"launch\"}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_gpu_has_at_most_200_series, set_up, tear_down),
        cmocka_unit_test_setup_teardown(values_come_from_the_document, set_up, tear_down),
        cmocka_unit_test_setup_teardown(what_is_not_known_has_no_series, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_probe_that_did_not_run_has_not_failed, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
