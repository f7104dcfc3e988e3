#include "worker/burn/phase_schedule.h"

#include <math.h>

static const double LONGEST_CYCLE = 60, MOST_STAGGER = 0.03;

// One cycle of a burn. The first round finds a plainly broken GPU early, and the later ones test it
// while it is hot.
// clang-format off
static const struct slot {
    enum burn_phase phase;
    double share;  // of a cycle; 0 for a single slice
    bool optional; // left out once the time is up
} slots[] = {
    {BURN_ROUND,           0,    false},
    {BURN_MEMORY,          0.14, false},
    {BURN_ARITHMETIC,      0.18, false},
    {BURN_ROUND,           0,    true},
    {BURN_MATRIX,          0.12, false},
    {BURN_HEAT,            0.22, false},
    {BURN_ROUND,           0,    false},
    {BURN_HEAT_AND_MEMORY, 0.19, false},
    {BURN_STEPS,           0.15, true},
};
// clang-format on

void phase_schedule_init(struct phase_schedule *schedule, double length, bool heat_only,
                         double stagger) {
    const double cycle = length / ceil(length / LONGEST_CYCLE);
    *schedule =
        (struct phase_schedule){length, cycle, heat_only, 0, stagger * MOST_STAGGER * cycle};
}

static const struct slot *current_slot(const struct phase_schedule *schedule) {
    return &slots[(schedule->slots_begun - 1) % ARRAY_SIZE(slots)];
}

enum burn_phase phase_schedule_next(struct phase_schedule *schedule, double elapsed,
                                    uint32_t possible) {
    const bool has_time = elapsed < schedule->length;
    if (schedule->heat_only)
        return has_time && possible >> BURN_HEAT & 1 ? BURN_HEAT : BURN_PHASE_COUNT;
    if (schedule->slots_begun > 0 && current_slot(schedule)->share > 0 && has_time &&
        elapsed < schedule->slot_ends && possible >> current_slot(schedule)->phase & 1)
        return current_slot(schedule)->phase;

    while (possible && (has_time || schedule->slots_begun < ARRAY_SIZE(slots))) {
        schedule->slots_begun++;
        if (possible >> current_slot(schedule)->phase & 1 &&
            (has_time || !current_slot(schedule)->optional)) {
            schedule->slot_ends += current_slot(schedule)->share * schedule->cycle;
            return current_slot(schedule)->phase;
        }
    }
    return BURN_PHASE_COUNT;
}
