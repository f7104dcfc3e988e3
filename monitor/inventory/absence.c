#include "monitor/inventory/absence.h"

#include <string.h>

#define FLAPPING_WINDOW (7 * DAY)

static void count_vanishing(struct gpu *gpu, struct moment now) {
    struct presence *presence = &gpu->presence;
    struct vanishing *kept = presence->vanishings;
    if (presence->vanishing_count == VANISHINGS_KEPT) {
        if (now.steady - kept[0].at < FLAPPING_WINDOW)
            findings_open(&gpu->health.findings, FINDING_FLAPPING, now,
                          "it has vanished %d times in 7 days while its driver stayed up",
                          VANISHINGS_KEPT + 1);
        memmove(kept, kept + 1, (size_t)--presence->vanishing_count * sizeof *kept);
    }
    kept[presence->vanishing_count++].at = now.steady;
}

void absence_take_vanishing(struct gpu *gpu, bool on_bus, struct moment now) {
    if (!gpu->presence.in_sight)
        return;
    gpu->presence.let_go = on_bus;
    if (!on_bus)
        count_vanishing(gpu, now);
}

void absence_take_sighting(struct gpu *gpu, struct moment now) {
    struct presence *presence = &gpu->presence;
    struct findings *findings = &gpu->health.findings;
    presence->in_sight = presence->access >= ACCESS_BUSY;
    if (presence->let_go && presence->in_sight)
        count_vanishing(gpu, now);
    presence->let_go = presence->removed = false;
    presence->runtime_lacks &= presence->in_sight;
    if (!presence->runtime_lacks)
        findings_close(findings, FINDING_MISSING, CLOSE_RETURN);
    // As when it is bound to vfio: it is accounted for, and no round will ever run.
    if (presence->access == ACCESS_UNSUPPORTED)
        findings_end_retest(findings, KIND_BIT(FINDING_MISSING));
}

void absence_forget(struct presence *presence) {
    presence->vanishing_count = 0;
    presence->let_go = presence->runtime_lacks = false;
}
