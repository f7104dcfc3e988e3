#include "monitor/inventory/absence.h"

#include <string.h>

#define FLAPPING_WINDOW (7 * DAY)

static void count_dropout(struct gpu *gpu, struct moment now) {
    struct presence *presence = &gpu->presence;
    struct dropout *kept = presence->dropouts;
    if (presence->dropout_count == DROPOUTS_KEPT) {
        if (now.steady - kept[0].at < FLAPPING_WINDOW)
            findings_open(&gpu->health.findings, FINDING_FLAPPING, now,
                          "it has vanished %d times in 7 days while its driver stayed up",
                          DROPOUTS_KEPT + 1);
        memmove(kept, kept + 1, (size_t)--presence->dropout_count * sizeof *kept);
    }
    kept[presence->dropout_count++].at = now.steady;
}

void absence_note_gone(struct gpu *gpu, bool on_bus, struct moment now) {
    if (!gpu->presence.was_listed)
        return;
    // A card that is still on the PCI bus may be moving to a virtual machine (vfio) on purpose.
    // Count that as a dropout only if the card later returns to its driver.
    gpu->presence.unbound = on_bus;
    if (!on_bus)
        count_dropout(gpu, now);
}

void absence_note_present(struct gpu *gpu, struct moment now) {
    struct presence *presence = &gpu->presence;
    struct findings *findings = &gpu->health.findings;
    presence->was_listed = access_is_usable(presence->access);
    if (presence->unbound && presence->was_listed)
        count_dropout(gpu, now);
    presence->unbound = presence->removed = false;
    presence->missing_in_runtime &= presence->was_listed;
    if (!presence->missing_in_runtime)
        findings_close(findings, FINDING_MISSING, CLOSE_RETURN);
    // The GPU is present but cannot be tested, for example because it is bound to vfio. Do not make
    // it wait for a test to return to service, since none could run.
    if (presence->access == ACCESS_UNSUPPORTED)
        findings_end_retest(findings, KIND_BIT(FINDING_MISSING));
}

void absence_forget(struct presence *presence) {
    presence->dropout_count = 0;
    presence->unbound = presence->missing_in_runtime = false;
}
