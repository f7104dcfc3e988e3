#include "burn/state.h"

#include <string.h>

struct burn_state *burn_state_find(const struct burn *burn, const char *id) {
    for (int32_t i = 0; i < burn->state_count; i++)
        if (strcmp(burn->states[i]->id, id) == 0)
            return burn->states[i];
    return NULL;
}

kind_set burn_state_new_failures(const struct burn_state *state, const struct gpu *gpu) {
    return findings_failures(&gpu->health.findings) & ~state->failures_before;
}

void burn_state_abandon(struct burn_state *state, struct gpu *gpu, enum reason reason,
                        const char *message) {
    if (state)
        state->stage = STAGE_ABANDONED;
    health_invalidate_pass(&gpu->health);
    gpu->schedule.probed_or_skipped = true;
    verdict_set(&gpu->schedule.skip_reason, reason, ACTION_NONE, "%s", message);
}
