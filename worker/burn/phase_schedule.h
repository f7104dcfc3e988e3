// Which phase of a burn comes when. Each kind of work has a turn, however short the burn.
#pragma once

#include "common/burn.h"

struct phase_schedule {
    double length, cycle; // in seconds
    bool heat_only;
    size_t slots_begun;
    double slot_ends;
};

// `stagger` is from 0 to 1, and sets this GPU's changes of load apart from its neighbours'.
void phase_schedule_init(struct phase_schedule *schedule, double length, bool heat_only,
                         double stagger);

// The next turn's phase, or BURN_PHASE_COUNT at the end. `possible` has a bit for each phase.
enum burn_phase phase_schedule_next(struct phase_schedule *schedule, double elapsed,
                                    uint32_t possible);
