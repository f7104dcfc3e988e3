// Holding a GPU's links to those of the node's other cards, since a driver may not tell a link that
// has failed from one that is down by design.
#pragma once

#include "platforms/host/inspection.h"

// Whether `other` is another card of the same model.
bool gpus_are_peers(const struct gpu_inspection *gpu, const struct gpu_inspection *other);

// The most links that are up on a peer of `gpu`, or NAN if none has a link up. A GPU with no link
// up may just lack a bridge, so it is held only to peers for which `is_on_baseboard` is true.
double links_of_peers(const struct platform_inspection *inspection,
                      const struct gpu_inspection *gpu,
                      bool (*is_on_baseboard)(const struct gpu_inspection *));

// Records that `up` of the links that the driver lists are up. Follow it with links_expect().
void links_set_up(struct readings *readings, int up, int listed);

// Expects at least as many links as its peers have, and as are up. A GPU for which the driver lists
// none has no readings of them, unless its peers show that it has lost them all.
void links_expect(struct readings *readings, double of_peers);
