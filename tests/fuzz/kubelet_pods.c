#include <arpa/inet.h>

#include "cluster/kubernetes/names.h"
#include "cluster/kubernetes/pods.h"
#include "tests/fuzz/fuzz.h"

static void check(const uint8_t *body, size_t size) {
    json_auto_t *status = json_pack("{s[{ss ss}]}", "gpus", "id", "0000:01:00.0", "uuid", "GPU-a");
    const struct known_gpus gpus = {status, "/nonexistent"};
    json_auto_t *offered = allocatable_parse(body, size, &gpus);
    for (size_t i = 0; i < json_array_size(offered); i++)
        assert(json_is_string(json_array_get(offered, i)));

    json_auto_t *pods = pods_parse(body, size, &gpus);
    const char *owner;
    json_t *pod;
    json_object_foreach (pods, owner, pod) {
        assert(strlen(owner) < GPU_NAME_SIZE);
        assert_clean(owner);
        EACH_IN (id, pod, "ids") {
            char name[GPU_NAME_SIZE];
            if (plugin_id_to_gpu_name(json_string_value(id), "/nonexistent", name))
                assert_clean(name);
        }
    }
}

// The input is tried as a whole body, and as a message in a frame of the right length.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check(data, size);
    CLEANUP(freep) uint8_t *framed = calloc(size + 5, 1);
    memcpy(framed + 1, &(uint32_t){htonl((uint32_t)size)}, 4);
    memcpy(framed + 5, data, size);
    check(framed, size + 5);
    return 0;
}
