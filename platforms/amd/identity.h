// Naming AMD GPUs: as operators know them, and as the ROCm runtime selects them.
#pragma once

#include "platforms/amd/topology.h"
#include "platforms/host/pci.h"

// Adds a GPU for each node, in the same order, with all that the topology says of it.
void amd_identify_nodes(const struct kfd_topology *topology, const struct pci_bus *bus,
                        struct platform_inspection *inspection);

// Adds what the card's own folder says.
void amd_identify_card(const char *folder, struct gpu_identity *identity);

void amd_name_model(unsigned device_id, struct gpu_identity *identity);
