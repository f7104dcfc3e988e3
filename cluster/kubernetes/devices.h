// Reads which GPUs a node offers to pods, through device plugins or DRA drivers.
#pragma once

#include "common/json.h"

// Takes a list of ResourceSlices, and returns {"items": [...]} with each device that they publish
// now, as {"driver", "pool", "device", "card"}. `card` is its PCI address as gpuvet writes it, or
// empty. A driver that is not known for GPUs has only its devices with an address listed.
json_t *devices_from_slices(const json_t *slices);

// The item of `devices` with the "driver", "pool" and "device" of `selector`, or NULL.
const json_t *devices_find(const json_t *devices, const json_t *selector);
bool device_is_selected(const json_t *device, const json_t *selector);

// What the names of a Node's device plugin resources show.
struct plugin_resources {
    bool lists_gpus; // even with a count of 0
    bool offers_gpus;
    bool offers_others; // which may be GPUs under another name
};

struct plugin_resources node_plugin_resources(const json_t *node);
