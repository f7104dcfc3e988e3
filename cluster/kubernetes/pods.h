// Reads the kubelet's list of pods and their devices.
#pragma once

#include "common/json.h"

// Takes the body of a gRPC reply. Returns an object with a member for every pod, under its name as
// an owner. Each member has two lists, of GPUs only:
//   "ids"      the ids that device plugins gave
//   "claimed"  DRA devices, as {"driver", "pool", "device"}
// Returns NULL unless the body is exactly one whole message.
json_t *pods_parse(const uint8_t *body, size_t size);

static inline bool pod_has_gpus(const json_t *pod) {
    return length_at(pod, "ids") + length_at(pod, "claimed") > 0;
}
