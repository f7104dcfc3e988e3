// Whether a job is using an AMD GPU, from KFD's list of processes and the card's memory.
#pragma once

#include "platforms/amd/topology.h"
#include "platforms/host/inspection.h"

// Marks `gpu`, which is KFD's node at `position`, as busy if a job is using it.
void amd_check_use(const struct inspect_request *request, const struct kfd_topology *topology,
                   int position, struct gpu_inspection *gpu);
