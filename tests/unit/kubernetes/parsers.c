// The kubelet's list, plugins' ids, ResourceSlices, and names that must be shortened.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "cluster/kubernetes/devices.h"
#include "cluster/kubernetes/names.h"
#include "cluster/kubernetes/objects.h"
#include "cluster/kubernetes/pods.h"

// The pod n/p, with 4 bytes of a field that we do not read, two GPUs, a network card and a claim.
static const char one_pod[] = "\0\0\0\0\x66"
                              "\x0a\x64\x0a\x01p\x12\x01n\x1a\x5c"
                              "\x1a\x02\x01\x02"
                              "\x12\x1a\x0a\x0b"
                              "amd.com/gpu\x12\x01z\x12\x01y\x12\x01z\x1a\x02\x0a\x00"
                              "\x12\x10\x0a\x0b"
                              "amd.com/nic\x12\x01x"
                              "\x2a\x28\x22\x13\x12\x0bgpu.amd.com\x1a\x01o\x22\x01g"
                              "\x22\x11\x12\x09other.com\x1a\x01o\x22\x01h";

static const struct known_gpus no_gpus = {NULL, "/nonexistent"};

static void assert_json(json_t *actual, const char *expected) {
    json_auto_t *owned = actual;
    CLEANUP(freep) char *text = json_dumps(owned, JSON_COMPACT | JSON_SORT_KEYS);
    assert_non_null(text);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(text, expected);
}

static void a_pods_gpus_are_read_and_its_other_devices_are_not(void **state) {
    (void)state;
    assert_json(pods_parse((const uint8_t *)one_pod, sizeof one_pod - 1, &no_gpus),
                "{'pod-n/p':{'claimed':[{'device':'g','driver':'gpu.amd.com','pool':'o'}],"
                "'ids':['y','z']}}");
    assert_json(pods_parse((const uint8_t[5]){0}, 5, &no_gpus), "{}");
}

// Any of these, taken for a list, would release the GPUs of running pods.
static void a_cut_or_compressed_answer_is_no_list(void **state) {
    (void)state;
    for (size_t size = 0; size < sizeof one_pod - 1; size++)
        assert_null(pods_parse((const uint8_t *)one_pod, size, &no_gpus));
    assert_null(pods_parse((const uint8_t[5]){1}, 5, &no_gpus));
    assert_null(pods_parse((const uint8_t[]){0, 0, 0, 0, 2, 0x0a, 0x7f}, 7, &no_gpus));
}

static void gpus_under_another_resource_name_are_known_by_their_ids(void **state) {
    (void)state;
    static const uint8_t offered[] = "\0\0\0\0\x24\x0a\x22\x0a\x03x/y"
                                     "\x12\x08GPU-a::1\x12\x05GPU-b\x12\x05MIG-c\x12\x03"
                                     "kvm";
    json_auto_t *status = json_pack("{s[{ss ss}]}", "gpus", "id", "0000:01:00.0", "uuid", "GPU-a");
    const struct known_gpus gpus = {status, "/nonexistent"};
    assert_json(allocatable_parse(offered, sizeof offered - 1, &gpus), "['GPU-a::1','MIG-c']");
    for (size_t size = 0; size < sizeof offered - 1; size++)
        assert_null(allocatable_parse(offered, size, &gpus));
}

static void each_plugins_ids_are_understood(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"GPU-8f2c", "GPU-8f2c"},
        {"GPU-8f2c::12", "GPU-8f2c"},
        {"MIG-8f2c::1", ""},
        {"0000:C1:00.0", "0000:c1:00.0"},
        {"nvidia3/vgpu1", "/dev/nvidia3"},
        {"3", NULL},
        {"", NULL},
        {"a,b", NULL},
        {"amdgpu_xcp_1", NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char name[GPU_NAME_SIZE];
        const bool known = plugin_id_to_gpu_name(cases[i][0], "/nonexistent", name);
        assert_string_equal(known ? name : "unknown", cases[i][1] ?: "unknown");
    }
    assert_true(resource_is_gpu("nvidia.com/gpu.shared") && resource_is_gpu("amd.com/cpx_nps4") &&
                resource_is_gpu("nvidia.com/mig-1g.10gb"));
    assert_false(resource_is_gpu("nvidia.com/hostdev") || resource_is_gpu("gpu.example.com/nic"));
}

static void long_names_are_cut_and_stay_distinct(void **state) {
    (void)state;
    char name[254] = "", one[GPU_NAME_SIZE], other[GPU_NAME_SIZE];
    memset(name, 'a', 57);
    pod_owner_name("n", name, one);
    assert_true(strlen(one) == 63 && !strchr(one, '~'));
    memset(name, 'a', 253);
    pod_owner_name("n", name, one);
    name[252] = 'b';
    pod_owner_name("n", name, other);
    assert_true(strlen(one) == 63 && owner_is_pod(one) && strncmp(one, other, 55) == 0);
    assert_string_not_equal(one, other);

    name[49] = '.';
    json_auto_t *node = json_pack("{s{ss}}", "metadata", "name", name);
    json_auto_t *rule = rule_new(node, NULL, "v1");
    const json_t *metadata = json_object_get(rule, "metadata");
    assert_int_equal(strlen(text_at(json_object_get(metadata, "labels"), NODE_LABEL)), 63);
    assert_int_equal(strspn(text_at(metadata, "generateName"), "gpuvet-a"), 58);
}

static json_t *slice(const char *driver, int generation, const char *device, const char *address) {
    return json_pack("{s{ss s{ss si} s[{ss s{s{ss}}}]}}", "spec", "driver", driver, "pool", "name",
                     "one", "generation", generation, "devices", "name", device, "attributes",
                     "resource.kubernetes.io/pciBusID", "string", address);
}

static void only_the_newest_slices_count_and_only_what_may_be_a_gpu(void **state) {
    (void)state;
    json_auto_t *slices =
        json_pack("{s[oooooo]}", "items", slice("gpu.amd.com", 1, "old", "0000:01:00.0"),
                  slice("gpu.amd.com", 2, "a", "00000000:C1:00.0"),
                  slice("gpu.amd.com", 2, "", "01:00.0"), slice("gpu.nvidia.com", 1, "b", "7"),
                  slice("example.com", 9, "c", "0000:01:00.0"), slice("example.com", 9, "d", ""));
    assert_json(devices_from_slices(slices),
                "{'items':[{'card':'0000:c1:00.0','device':'a','driver':'gpu.amd.com','pool':'one'}"
                ",{'card':'','device':'b','driver':'gpu.nvidia.com','pool':'one'}"
                ",{'card':'0000:01:00.0','device':'c','driver':'example.com','pool':'one'}]}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pods_gpus_are_read_and_its_other_devices_are_not),
        cmocka_unit_test(a_cut_or_compressed_answer_is_no_list),
        cmocka_unit_test(gpus_under_another_resource_name_are_known_by_their_ids),
        cmocka_unit_test(each_plugins_ids_are_understood),
        cmocka_unit_test(long_names_are_cut_and_stay_distinct),
        cmocka_unit_test(only_the_newest_slices_count_and_only_what_may_be_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
