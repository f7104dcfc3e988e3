// Reads the kubelet's lists: its pods with their devices, and the devices that it can give.
#pragma once

#include "common/json.h"

// A site may give its GPUs any resource name, so they are also recognised by their ids.
struct known_gpus {
    const json_t *status; // the daemon's
    const char *sysfs;
};

// Takes the body of a gRPC reply. Returns an object with a member for every pod, under its name as
// an owner. Each member has two lists, of GPUs only:
//   "ids"      the ids that device plugins gave
//   "claimed"  DRA devices, as {"driver", "pool", "device"}
// Returns NULL unless the body is exactly one whole message.
json_t *pods_parse(const uint8_t *body, size_t size, const struct known_gpus *gpus);

// Returns the ids of the GPUs that device plugins offer, or NULL as pods_parse does.
json_t *allocatable_parse(const uint8_t *body, size_t size, const struct known_gpus *gpus);

static inline bool pod_has_gpus(const json_t *pod) {
    return length_at(pod, "ids") + length_at(pod, "claimed") > 0;
}
