#include "platforms/host/links.h"

#include <math.h>
#include <string.h>

bool gpus_are_peers(const struct gpu_inspection *gpu, const struct gpu_inspection *other) {
    return strcmp(gpu->identity.card, other->identity.card) != 0 &&
           strcmp(gpu->identity.model, other->identity.model) == 0;
}

double links_of_peers(const struct platform_inspection *inspection,
                      const struct gpu_inspection *gpu,
                      bool (*is_on_baseboard)(const struct gpu_inspection *)) {
    const double up = gpu->telemetry.readings.links_up;
    double most = NAN;
    for (int i = 0; i < inspection->gpu_count; i++) {
        const struct gpu_inspection *other = &inspection->gpus[i];
        if (gpus_are_peers(gpu, other) && other->telemetry.readings.links_up > 0 &&
            (up > 0 || (up == 0 && is_on_baseboard(other))))
            most = fmax(most, other->telemetry.readings.links_up);
    }
    return most;
}

void links_set_up(struct readings *readings, int up, int listed) {
    readings->links_up = up;
    readings->links_expected = listed == 0 ? 0 : NAN;
}

void links_expect(struct readings *readings, double of_peers) {
    if (readings->links_up > 0)
        readings->links_expected = fmax(readings->links_expected, readings->links_up);
    readings->links_expected = fmax(readings->links_expected, of_peers);
    if (readings->links_expected == 0)
        readings->links_up = readings->links_expected = NAN;
}
