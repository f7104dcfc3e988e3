// The baseline: the record of a good node's burn, with which `--expect` compares this one.
#pragma once

#include "burn/links.h"
#include "burn/throughput.h"
#include "monitor/node.h"

struct baseline {
    struct throughput gpus[MAX_GPUS];
    int32_t gpu_count;
    struct links links;
    char version[GPU_NAME_SIZE]; // of the gpuvet that made it
};

// Each returns -EINVAL, and the cause in `error`.
int baseline_load(const char *path, struct baseline **baseline, char error[SETTINGS_ERROR_SIZE]);
// `inventory` is the document of `gpuvet list`.
int baseline_check_models(const struct baseline *baseline, const json_t *inventory,
                          char error[SETTINGS_ERROR_SIZE]);

void baseline_free(struct baseline *baseline);
DEFINE_CLEANUP(struct baseline *, baseline_free)

// The baseline's GPU that corresponds to `id`, or NULL. PCI addresses differ among virtual machines
// of one type, so nodes with equally many GPUs are matched by position.
const struct throughput *baseline_find_counterpart(const struct baseline *baseline,
                                                   const struct node *node, const char *id);

// Whether the node lacks a GPU or a link that the good one had; `message` then says which. Links
// are checked only between the GPUs of `tested`.
bool baseline_find_missing(const struct baseline *baseline, const struct node *node,
                           const struct throughput *tested, int32_t tested_count,
                           const struct links *links, char message[MESSAGE_SIZE]);
