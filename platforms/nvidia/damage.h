// What a card has recorded of its own wear, which outlasts a reboot: repairs, and lasting damage.
#pragma once

#include "platforms/nvidia/nvml_library.h"

void nvidia_read_damage(struct nvml_gpu *gpu, struct readings *readings);

// Reads the card's flash memory, which takes about 70 ms.
void nvidia_check_inforom(struct nvml_gpu *gpu, struct readings *readings);
