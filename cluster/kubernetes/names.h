// The names that gpuvet and the GPUs' vendors use in Kubernetes.
#pragma once

#include "common/gpu.h"
#include "common/json.h"

#define TAINT_KEY "gpuvet/failed"
#define TAINT_EFFECT "NoSchedule"
#define CONDITION_TYPE "GPUFailed"
// On each DeviceTaintRule of ours: its node, and the PCI address of the card that it keeps out.
#define NODE_LABEL "gpuvet/node"
#define CARD_ANNOTATION "gpuvet/card"
#define OWNER_PREFIX "pod-"

// Whether the name alone, such as "nvidia.com/gpu", shows that its devices are GPUs.
bool resource_is_gpu(const char *resource);
bool dra_driver_is_gpu(const char *driver);

// "pod-NAMESPACE/NAME". If that is too long, its end is replaced by a hash.
void pod_owner_name(const char *pod_namespace, const char *name, char owner[GPU_NAME_SIZE]);
bool owner_is_pod(const char *owner);

// A label's value has at most 63 bytes and a node's name 253, so this too may end in a hash.
void node_label_value(const char *node, char value[GPU_NAME_SIZE]);

// The name by which the daemon knows a device plugin's device. It is empty for a MIG instance,
// which is never probed. Returns false if the id has no known form.
bool plugin_id_to_gpu_name(const char *id, const char *sysfs, char name[GPU_NAME_SIZE]);
// Whether the id is that of a MIG instance, or of a GPU in the daemon's `status`.
bool plugin_id_is_gpu(const char *id, const char *sysfs, const json_t *status);

// `gpu` is an item of a status document's "gpus".
bool gpu_has_name(const json_t *gpu, const char *name);
bool status_has_gpu(const json_t *status, const char *name);
