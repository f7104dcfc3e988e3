#include "cluster/kubernetes/devices.h"

#include <string.h>

#include "cluster/kubernetes/names.h"
#include "monitor/settings.h"

static const json_t *pool_of(const json_t *slice) {
    return json_object_get(json_object_get(slice, "spec"), "pool");
}

static const char *driver_of(const json_t *slice) {
    return text_at(json_object_get(slice, "spec"), "driver");
}

// While a driver republishes a pool, the scheduler ignores all but its newest generation.
static bool slice_is_outdated(const json_t *slices, const json_t *slice) {
    EACH_IN (other, slices, "items")
        if (strcmp(driver_of(other), driver_of(slice)) == 0 &&
            text_is(pool_of(other), "name", text_at(pool_of(slice), "name")) &&
            count_at(pool_of(other), "generation") > count_at(pool_of(slice), "generation"))
            return true;
    return false;
}

static json_t *device_to_json(const json_t *slice, const json_t *device) {
    // Up to v1beta1, a device has its attributes under "basic".
    const json_t *attributes =
        json_object_get(json_object_get(device, "basic") ?: device, "attributes");
    const char *address =
        text_at(json_object_get(attributes, "resource.kubernetes.io/pciBusID"), "string");
    struct gpu_names parsed = {0};
    char error[SETTINGS_ERROR_SIZE];
    const bool is_address = *address != '/' && strchr(address, ':') &&
                            gpu_names_parse(address, &parsed, error) == 0 && parsed.count == 1;
    return json_pack("{ss ss ss ss}", "driver", driver_of(slice), "pool",
                     text_at(pool_of(slice), "name"), "device", text_at(device, "name"), "card",
                     is_address ? parsed.names[0] : "");
}

json_t *devices_from_slices(const json_t *slices) {
    json_auto_t *devices = json_array();
    EACH_IN (slice, slices, "items") {
        // An empty field in a rule's selector would match devices all over the cluster.
        if (!*text_at(pool_of(slice), "name") || slice_is_outdated(slices, slice))
            continue;
        EACH_IN (published, json_object_get(slice, "spec"), "devices") {
            json_auto_t *device = device_to_json(slice, published);
            const bool may_be_gpu = dra_driver_is_gpu(driver_of(slice)) || *text_at(device, "card");
            if (may_be_gpu && *text_at(published, "name") && json_array_append(devices, device) < 0)
                return NULL;
        }
    }
    return json_pack("{sO}", "items", devices);
}

bool device_is_selected(const json_t *device, const json_t *selector) {
    return text_is(device, "driver", text_at(selector, "driver")) &&
           text_is(device, "pool", text_at(selector, "pool")) &&
           text_is(device, "device", text_at(selector, "device"));
}

const json_t *devices_find(const json_t *devices, const json_t *selector) {
    EACH_IN (device, devices, "items")
        if (device_is_selected(device, selector))
            return device;
    return NULL;
}

// When a plugin stops, the kubelet zeroes `allocatable` at once, but `capacity` only minutes later.
struct plugin_resources node_plugin_resources(const json_t *node) {
    struct plugin_resources found = {0};
    const char *resource;
    json_t *quantity;
    json_object_foreach (json_object_get(json_object_get(node, "status"), "allocatable"), resource,
                         quantity) {
        const bool is_offered = strcmp(json_string_value(quantity) ?: "0", "0") != 0;
        if (resource_is_gpu(resource)) {
            found.lists_gpus = true;
            found.offers_gpus |= is_offered;
        } else if (strchr(resource, '/')) {
            found.offers_others |= is_offered;
        }
    }
    return found;
}
