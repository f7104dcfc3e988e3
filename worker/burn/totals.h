// What all the slices of a burn add up to.
#pragma once

#include "common/burn.h"

struct totals {
    struct burn_progress progress;
    double rate_seconds[MAX_RATES];
    bool from_heat[MAX_RATES];
    struct probe_report reports[PROBE_COUNT];
    int32_t short_slices[PROBE_COUNT]; // in a row, that reached fewer units than an earlier one
};

void totals_init(struct totals *totals);
void totals_add_report(struct totals *totals, enum burn_phase phase,
                       const struct probe_report *report);
void totals_add_slice(struct totals *totals, enum burn_phase phase,
                      const struct measurements *slice, double seconds, double gpu_seconds);
