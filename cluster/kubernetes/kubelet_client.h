// Asks the kubelet's pod-resources socket.
#pragma once

#include "cluster/kubernetes/pods.h"
#include "common/text.h"

// Returns the pods as pods_parse does, or NULL.
json_t *kubelet_list_pods(const char *socket, const struct known_gpus *gpus,
                          char error[MESSAGE_SIZE]);

// Sets `offers` if a device plugin has a healthy GPU to give.
int kubelet_offers_gpus(const char *socket, const struct known_gpus *gpus, bool *offers,
                        char error[MESSAGE_SIZE]);
