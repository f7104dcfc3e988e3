// A GPU's NVLinks, and its place in their fabric.
#pragma once

#include "platforms/nvidia/nvml_library.h"

void nvidia_read_links(struct nvml_gpu *gpu, struct readings *readings);

// Where links go from GPU to GPU, one that is down looks like one that has no bridge. But a GPU
// that has some links should have as many as the best of its model in the node.
void nvidia_expect_links(struct platform_inspection *inspection);
