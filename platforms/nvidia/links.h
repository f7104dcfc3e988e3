// A GPU's NVLinks, and its place in their fabric.
#pragma once

#include "platforms/nvidia/nvml_library.h"

void nvidia_read_links(struct nvml_gpu *gpu, struct readings *readings);

// Sets each GPU's expected link count. Without switches, a link that is down looks like one with no
// bridge, so a GPU that has any link up is expected to match the best GPU of its model in the node.
// Where links are off by design, their count becomes unknown.
void nvidia_expect_links(struct platform_inspection *inspection);
