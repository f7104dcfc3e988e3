#include "probes/harness/units.h"

#include <string.h>

bool unit_set_has(const struct unit_set *set, int32_t unit) {
    return set->bits[unit / 64] >> unit % 64 & 1;
}

void unit_set_add(struct unit_set *set, int32_t unit) {
    if (unit != UNKNOWN)
        set->bits[unit / 64] |= (uint64_t)1 << unit % 64;
}

void unit_set_intersect(struct unit_set *set, const struct unit_set *other) {
    for (size_t i = 0; i < ARRAY_SIZE(set->bits); i++)
        set->bits[i] &= other->bits[i];
}

void unit_set_unite(struct unit_set *set, const struct unit_set *other) {
    for (size_t i = 0; i < ARRAY_SIZE(set->bits); i++)
        set->bits[i] |= other->bits[i];
}

void unit_set_fill(struct unit_set *set) {
    memset(set->bits, 0xff, sizeof set->bits);
}

int32_t unit_set_count(const struct unit_set *set) {
    int32_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(set->bits); i++)
        count += __builtin_popcountll(set->bits[i]);
    return count;
}

int32_t unit_set_nth(const struct unit_set *set, uint32_t position) {
    for (int32_t unit = 0; unit < UNIT_LIMIT; unit++)
        if (unit_set_has(set, unit) && position-- == 0)
            return unit;
    return UNKNOWN;
}

int32_t warp_unit(const struct platform_traits *platform, const struct warp_record *warp) {
    if (warp->began_on == POISON_BYTE * 0x01010101U)
        return UNKNOWN;
    const int32_t unit = platform_unit_number(platform, warp->began_on);
    return unit == platform_unit_number(platform, warp->ended_on) ? unit : UNKNOWN;
}

int32_t block_unit(const struct platform_traits *platform, const struct warp_record *warps,
                   uint32_t count) {
    const int32_t unit = warp_unit(platform, &warps[0]);
    for (uint32_t i = 1; i < count; i++)
        if (warp_unit(platform, &warps[i]) != unit)
            return UNKNOWN;
    return unit;
}

void unit_log_time_block(struct unit_log *unit_log, int32_t unit, const struct warp_record *warps,
                         uint32_t count) {
    uint32_t slowest = 0;
    for (uint32_t i = 0; i < count; i++)
        if (warps[i].cycles > slowest)
            slowest = warps[i].cycles;
    if (unit != UNKNOWN && (unit_log->cycles[unit] == 0 || slowest < unit_log->cycles[unit]))
        unit_log->cycles[unit] = slowest;
}

bool unit_log_has_valid_ids(const struct unit_log *unit_log, uint32_t units) {
    const int32_t seen = unit_set_count(&unit_log->seen);
    return seen > 0 && (uint32_t)seen <= units;
}

void unit_log_report(const struct unit_log *unit_log, struct measurements *measurements) {
    measurements->unit_count = 0;
    for (int32_t unit = 0; unit < UNIT_LIMIT && measurements->unit_count < MAX_UNITS; unit++)
        if (unit_set_has(&unit_log->seen, unit))
            measurements->units[measurements->unit_count++] = (struct unit_report){
                .unit = unit,
                .covered = unit_set_has(&unit_log->covered, unit),
                .wrong = unit_set_has(&unit_log->wrong, unit),
                .cycles = unit_log->cycles[unit] ? (int64_t)unit_log->cycles[unit] : UNKNOWN,
            };
}
