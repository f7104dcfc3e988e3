// Parses the GPU names that users type, and matches them with GPUs.
#pragma once

#include "common/gpu.h"
#include "monitor/settings/words.h"

// PCI addresses among them are normalised, as in 0000:c1:00.0.
struct gpu_names {
    char names[MAX_GPUS][GPU_NAME_SIZE];
    int32_t count;
};

// Adds the GPUs in a list such as "0000:C1:00.0, GPU-5f3a…" to `names`.
int gpu_names_parse(const char *list, struct gpu_names *names, char error[SETTINGS_ERROR_SIZE]);

// Whether `name`, from gpu_names_parse, is this GPU's id, UUID, device file or smi index.
bool gpu_name_matches(const char *name, const struct gpu_identity *gpu);

// Whether a name means the same GPU after a reboot. Indexes and device files may not.
bool gpu_name_is_stable(const char *name);
