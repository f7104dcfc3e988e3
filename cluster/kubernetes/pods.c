#include "cluster/kubernetes/pods.h"

#include <arpa/inet.h>
#include <kubelet.pb-c.h>
#include <string.h>

#include "cluster/kubernetes/names.h"

// gRPC puts a byte that says whether the message is compressed, and then its length, before it.
enum { FRAME_HEADER_SIZE = 5 };

static void message_free(ProtobufCMessage *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}
DEFINE_CLEANUP(ProtobufCMessage *, message_free)

// Returns NULL unless the body of the gRPC reply is exactly one whole message of that type.
static ProtobufCMessage *unpack_reply(const ProtobufCMessageDescriptor *type, const uint8_t *body,
                                      size_t size) {
    uint32_t length = 0;
    if (size < FRAME_HEADER_SIZE || body[0] != 0)
        return NULL;
    memcpy(&length, body + 1, sizeof length);
    if (ntohl(length) != size - FRAME_HEADER_SIZE)
        return NULL;
    return protobuf_c_message_unpack(type, NULL, size - FRAME_HEADER_SIZE,
                                     body + FRAME_HEADER_SIZE);
}

// Takes the reference to `value`. The list is kept sorted, since the kubelet's order varies from
// one answer to the next.
static bool insert_sorted(json_t *list, json_t *value) {
    json_auto_t *owned = value;
    const char *key = json_string_value(value) ?: text_at(value, "device");
    size_t at = 0;
    for (const json_t *other; (other = json_array_get(list, at)); at++) {
        if (json_equal(other, value))
            return true;
        if (strcmp(json_string_value(other) ?: text_at(other, "device"), key) > 0)
            break;
    }
    return json_array_insert(list, at, owned) == 0;
}

static bool add_plugin_devices(json_t *ids, const Kubelet__PluginDevices *devices,
                               const struct known_gpus *gpus) {
    for (size_t i = 0; i < devices->n_ids; i++) {
        const char *id = devices->ids[i];
        const bool is_gpu =
            resource_is_gpu(devices->resource) || plugin_id_is_gpu(id, gpus->sysfs, gpus->status);
        if (is_gpu && !insert_sorted(ids, json_string(id)))
            return false;
    }
    return true;
}

static bool add_claim(json_t *claimed, const Kubelet__Claim *claim) {
    for (size_t i = 0; i < claim->n_devices; i++) {
        const Kubelet__ClaimedDevice *device = claim->devices[i];
        if (dra_driver_is_gpu(device->driver) &&
            !insert_sorted(claimed, json_pack("{ss ss ss}", "driver", device->driver, "pool",
                                              device->pool, "device", device->device)))
            return false;
    }
    return true;
}

static json_t *pod_to_json(const Kubelet__Pod *pod, const struct known_gpus *gpus) {
    json_auto_t *ids = json_array(), *claimed = json_array();
    for (size_t i = 0; i < pod->n_containers; i++) {
        const Kubelet__Container *container = pod->containers[i];
        for (size_t j = 0; j < container->n_plugin_devices; j++)
            if (!add_plugin_devices(ids, container->plugin_devices[j], gpus))
                return NULL;
        for (size_t j = 0; j < container->n_claims; j++)
            if (!add_claim(claimed, container->claims[j]))
                return NULL;
    }
    return json_pack("{sO sO}", "ids", ids, "claimed", claimed);
}

json_t *pods_parse(const uint8_t *body, size_t size, const struct known_gpus *gpus) {
    CLEANUP(message_freep)
    ProtobufCMessage *reply = unpack_reply(&kubelet__pod_list__descriptor, body, size);
    const Kubelet__PodList *list = (const Kubelet__PodList *)reply;
    if (!list)
        return NULL;

    json_auto_t *pods = json_object();
    for (size_t i = 0; i < list->n_pods; i++) {
        char owner[GPU_NAME_SIZE];
        pod_owner_name(list->pods[i]->pod_namespace, list->pods[i]->name, owner);
        // A pod that has ended can be listed beside its successor of the same name.
        if (!pod_has_gpus(json_object_get(pods, owner)) &&
            json_object_set_new(pods, owner, pod_to_json(list->pods[i], gpus)) < 0)
            return NULL;
    }
    return TAKE(pods);
}

json_t *allocatable_parse(const uint8_t *body, size_t size, const struct known_gpus *gpus) {
    CLEANUP(message_freep)
    ProtobufCMessage *reply = unpack_reply(&kubelet__allocatable__descriptor, body, size);
    const Kubelet__Allocatable *list = (const Kubelet__Allocatable *)reply;
    if (!list)
        return NULL;

    json_auto_t *ids = json_array();
    for (size_t i = 0; i < list->n_plugin_devices; i++)
        if (!add_plugin_devices(ids, list->plugin_devices[i], gpus))
            return NULL;
    return TAKE(ids);
}
