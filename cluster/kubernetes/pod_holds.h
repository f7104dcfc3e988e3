// Holds each pod's GPUs for as long as the kubelet lists the pod, and then has them probed.
#pragma once

#include "cluster/kubernetes/api.h"
#include "monitor/settings.h"

struct pod_holds {
    struct api api;
    const char *kubelet_socket;
    const struct settings *settings;
    const char *node;
    char own_pod[GPU_NAME_SIZE]; // our own pod's name as an owner; may be empty

    // By owner: the `pod` as it was listed when we held its GPUs, and whether that hold is `shown`
    // in the status, which leaves out excluded GPUs.
    json_t *applied;
    // By id, the released GPUs that may need a round: whether we have `asked` for one, and `until`
    // when, on the steady clock, we go on asking.
    json_t *to_probe;
};

// One poll. `context` is a struct pod_holds.
int pod_holds_step(void *context, char error[MESSAGE_SIZE]);
