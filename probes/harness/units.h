// Which units did what in a round, from what the warps themselves recorded.
#pragma once

#include "kernels/contract.h"
#include "platforms/runtime.h"

struct unit_set {
    uint64_t bits[UNIT_LIMIT / 64];
};

// Adding UNKNOWN adds nothing.
void unit_set_add(struct unit_set *set, int32_t unit);
void unit_set_intersect(struct unit_set *set, const struct unit_set *other);
void unit_set_unite(struct unit_set *set, const struct unit_set *other);
void unit_set_fill(struct unit_set *set);
bool unit_set_has(const struct unit_set *set, int32_t unit);
int32_t unit_set_count(const struct unit_set *set);
int32_t unit_set_nth(const struct unit_set *set, uint32_t position);

struct unit_log {
    struct unit_set seen;    // units that ran any block
    struct unit_set covered; // units that ran every test that must run on all
    struct unit_set wrong;
    uint32_t cycles[UNIT_LIMIT];    // of the unit's quickest timed block; 0 if it had none
    uint32_t registers[UNIT_LIMIT]; // what unit_register() gave on it
    bool discovery_done;            // no more units will be added to `seen`
    bool stop_retrying;             // no test is launched again to reach more units
};

// The unit on which a warp ran from start to end, or UNKNOWN.
int32_t warp_unit(const struct platform_traits *platform, const struct warp_record *warp);

// The unit on which all `count` warps of a block ran, or UNKNOWN.
int32_t block_unit(const struct platform_traits *platform, const struct warp_record *warps,
                   uint32_t count);

void unit_log_time_block(struct unit_log *unit_log, int32_t unit, const struct warp_record *warps,
                         uint32_t count);

// Whether the unit ids that warps recorded are plausible: at least one, and no more than the GPU
// has.
bool unit_log_has_valid_ids(const struct unit_log *unit_log, uint32_t units);

void unit_log_report(const struct unit_log *unit_log, struct measurements *measurements);
