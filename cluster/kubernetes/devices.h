// Reads which GPUs a node offers to pods, through device plugins or DRA drivers.
#pragma once

#include "common/json.h"

// Takes a list of ResourceSlices, and returns {"items": [...]} with each GPU device that they
// publish now, as {"driver", "pool", "device", "card"}. `card` is its PCI address as gpuvet writes
// it, or empty.
json_t *devices_from_slices(const json_t *slices);

// The item of `devices` with the "driver", "pool" and "device" of `selector`, or NULL.
const json_t *devices_find(const json_t *devices, const json_t *selector);
bool device_is_selected(const json_t *device, const json_t *selector);

// Whether the scheduler can give pods GPUs of this Node's device plugins.
bool node_has_plugin_gpus(const json_t *node);
