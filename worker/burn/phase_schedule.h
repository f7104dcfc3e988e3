// Decides which phase of a burn runs when. Every kind of work gets at least one slice, however
// short the burn.
#pragma once

#include "common/burn.h"

struct phase_schedule {
    double length, cycle; // in seconds
    bool heat_only;
    size_t slots_begun;
    double slot_ends;
};

// `stagger`, from 0 to 1, shifts the phases a little, so that the GPUs of a node do not all change
// load at once.
void phase_schedule_init(struct phase_schedule *schedule, double length, bool heat_only,
                         double stagger);

// The next slice's phase, or BURN_PHASE_COUNT at the end. `possible` has a bit for each phase.
enum burn_phase phase_schedule_next(struct phase_schedule *schedule, double elapsed,
                                    uint32_t possible);
