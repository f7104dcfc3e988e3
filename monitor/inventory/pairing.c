#include "monitor/inventory/pairing.h"

#include <string.h>

#include "monitor/inventory/absence.h"

// The state that belongs to a PCI slot, which a GPU takes over from the card that was there before.
struct slot {
    // Jobs' reservations, since a job may have named the GPU by its address.
    struct holds holds;
    // Which driver events have been handled, since the driver logs them by address.
    struct event_marks marks;
    // True if the GPU must pass a test before use, because it takes the place of a card that went
    // missing.
    bool needs_retest;
    char report[MESSAGE_SIZE];
};

struct found_gpu {
    const struct gpu_inspection *seen;
    struct gpu *record;
    // True if the GPU was unknown, or known only as one that had left the node.
    bool is_new;
    // True if its card is new to the node, and has not yet been matched with a card that it
    // replaces.
    bool is_arrival;
    struct slot slot;
};

struct pairing {
    struct node *node;
    enum platform platform;
    struct found_gpu *found;
    int32_t count;
};

#define FOR_EACH_FOUND(each, pairing)                                                              \
    for (struct found_gpu * (each) = (pairing)->found;                                             \
         (each) < (pairing)->found + (pairing)->count; (each)++)

static bool equal(const char *one, const char *other) {
    return strcmp(one, other) == 0;
}

static bool same_uuid(const struct gpu_identity *one, const struct gpu_identity *other) {
    return *one->uuid && equal(one->uuid, other->uuid);
}

static bool same_card(const struct gpu_identity *one, const struct gpu_identity *other) {
    return *one->uuid && *other->uuid ? same_uuid(one, other) : equal(one->card, other->card);
}

static bool same_partition(const struct gpu_identity *one, const struct gpu_identity *other) {
    const bool units_differ =
        one->units != UNKNOWN && other->units != UNKNOWN && one->units != other->units;
    return equal(one->partition, other->partition) && !(*one->partition && units_differ);
}

// Whether two GPU records are partitions of one card. If both are in the node, their card addresses
// decide, since each partition may have its own UUID.
static bool are_one_card(const struct gpu *one, const struct gpu *other) {
    return one->presence.retired || other->presence.retired
               ? same_card(&one->identity, &other->identity)
               : equal(one->identity.card, other->identity.card);
}

// Whether the node is expected to have this card, even if the card is absent now.
static bool is_member(const struct gpu *gpu) {
    return !gpu->presence.retired || gpu->presence.displaced;
}

bool is_seen_only_on_bus(const struct gpu_inspection *found) {
    return !access_is_usable(found->access) && !*found->identity.uuid;
}

struct gpu *pairing_find(const struct node *node, const struct gpu_identity *identity) {
    FOR_EACH_GPU (gpu, node)
        if (same_uuid(&gpu->identity, identity) && same_partition(&gpu->identity, identity))
            return gpu;
    return NULL;
}

// ---- Matching records with found GPUs

static bool matches_by_uuid(const struct gpu *gpu, const struct gpu_inspection *seen) {
    return same_uuid(&gpu->identity, &seen->identity) &&
           same_partition(&gpu->identity, &seen->identity);
}

static bool matches_in_place(const struct gpu *gpu, const struct gpu_inspection *seen) {
    return !gpu->presence.retired && equal(gpu->identity.id, seen->identity.id) &&
           same_card(&gpu->identity, &seen->identity) &&
           (is_seen_only_on_bus(seen) || same_partition(&gpu->identity, &seen->identity));
}

// Matches by both UUID and address. This is tried first, since faulty firmware can give several
// cards one UUID.
static bool matches_by_uuid_in_place(const struct gpu *gpu, const struct gpu_inspection *seen) {
    return matches_in_place(gpu, seen) && matches_by_uuid(gpu, seen);
}

// Whether `seen` is a known card that has come back. A card with no readable UUID matches by
// address, but not with a record that has failed test rounds or whose address another card took.
static bool matches_by_last_address(const struct gpu *gpu, const struct gpu_inspection *seen) {
    if (!same_card(&gpu->identity, &seen->identity))
        return false;
    return is_seen_only_on_bus(seen)
               ? equal(gpu->identity.id, seen->identity.id) && gpu->health.strikes.count == 0 &&
                     !gpu->presence.displaced
               : same_partition(&gpu->identity, &seen->identity);
}

static bool is_unpaired(const struct pairing *pairing, const struct gpu *gpu) {
    FOR_EACH_FOUND (found, pairing)
        if (found->record == gpu)
            return false;
    return gpu->identity.platform == pairing->platform;
}

static void pair_matching(struct pairing *pairing,
                          bool (*matches)(const struct gpu *, const struct gpu_inspection *)) {
    FOR_EACH_FOUND (found, pairing)
        FOR_EACH_GPU (gpu, pairing->node)
            if (!found->record && matches(gpu, found->seen) && is_unpaired(pairing, gpu))
                found->record = gpu;
}

// Returns the index in `pairing->found` of a GPU on the same card as `gpu`, or UNKNOWN.
static int32_t find_card(const struct pairing *pairing, const struct gpu *gpu) {
    const struct found_gpu *by_sibling = NULL, *by_address = NULL;
    FOR_EACH_FOUND (found, pairing) {
        const struct gpu_identity *identity = &found->seen->identity;
        if (found->record == gpu)
            return (int32_t)(found - pairing->found);
        if (same_uuid(&gpu->identity, identity) ||
            (found->record && !gpu->presence.retired && !found->record->presence.retired &&
             are_one_card(found->record, gpu)))
            by_sibling = found;
        else if (!found->record && !gpu->presence.retired && same_card(&gpu->identity, identity))
            by_address = found;
    }
    const struct found_gpu *found = by_sibling ?: by_address;
    return found ? (int32_t)(found - pairing->found) : UNKNOWN;
}

static bool is_on_card(const struct pairing *pairing, const struct gpu *gpu,
                       const struct found_gpu *found) {
    const int32_t at = gpu->presence.found_on;
    return at != UNKNOWN &&
           equal(pairing->found[at].seen->identity.card, found->seen->identity.card);
}

// ---- Passing a slot's state to the card that is now in it

static bool was_in_slot(const struct gpu *gpu, const struct found_gpu *found) {
    return !gpu->presence.retired && equal(gpu->identity.card, found->seen->identity.card);
}

// Collects in `found->slot` what the GPU inherits from other cards that were at its address. Call
// this for every GPU before changing any record, since two cards may have swapped places.
static void read_slot(const struct pairing *pairing, struct found_gpu *found) {
    struct slot *slot = &found->slot;
    event_marks_init(&slot->marks);
    found->is_new = !found->record || found->record->presence.retired;
    found->is_arrival = true;
    FOR_EACH_GPU (old, pairing->node) {
        if (is_on_card(pairing, old, found)) {
            found->is_arrival &= !is_member(old);
        } else if (was_in_slot(old, found)) {
            holds_add_all(&slot->holds, &old->schedule.holds);
            event_marks_inherit(&slot->marks, &old->health.counters.marks);
            slot->needs_retest |= health_suspects_slot(&old->health);
            if (*old->health.slot_report.reason)
                TEXT_SET(slot->report, old->health.slot_report.reason);
        }
    }
}

// If another card turns out to be at this GPU's address, undoes any `fail` or `clear` that named
// the address, since it was meant for that other card.
static void undo_commands_for_slot(const struct pairing *pairing, struct gpu *gpu) {
    FOR_EACH_FOUND (found, pairing) {
        if (!was_in_slot(gpu, found) || is_on_card(pairing, gpu, found))
            continue;
        health_withdraw_slot_report(&gpu->health);
        if (gpu->before_clear)
            health_inherit(&gpu->health, gpu->before_clear);
        return;
    }
}

static void hand_over_slot(const struct slot *slot, struct gpu *heir, struct moment now) {
    holds_add_all(&heir->schedule.holds, &slot->holds);
    event_marks_inherit(&heir->health.counters.marks, &slot->marks);
    if (slot->needs_retest)
        findings_require_retest(&heir->health.findings, KIND_BIT(FINDING_MISSING));
    if (*slot->report)
        health_report(&heir->health, slot->report, false, now);
}

// ---- Adding records for new GPUs, and retiring those of GPUs that have left

// After a card is repartitioned, gives a new partition the faults and job reservations of all the
// old ones.
static void inherit_from_old_partitions(const struct pairing *pairing,
                                        const struct found_gpu *found) {
    struct gpu *heir = found->record;
    const char *driver = found->seen->identity.driver;
    FOR_EACH_GPU (old, pairing->node) {
        if (!is_on_card(pairing, old, found) || !is_unpaired(pairing, old))
            continue;
        schedule_inherit(&heir->schedule, &old->schedule,
                         strikes_severity(&old->health.strikes) >
                             strikes_severity(&heir->health.strikes));
        health_inherit(&heir->health, &old->health);
        if (*old->identity.driver && *driver && !equal(old->identity.driver, driver))
            health_change_driver(&heir->health);
    }
}

static void reactivate_gpu(const struct node *node, struct gpu *gpu, struct moment now) {
    gpu->presence.retired = gpu->presence.displaced = false;
    gpu_invalidate_pass(gpu);
    schedule_restart_stale_timer(&gpu->schedule, &node->settings, now);
}

static void retire(struct gpu *gpu) {
    gpu->presence.retired = true;
    gpu->presence.displaced = gpu->presence.was_listed = gpu->presence.unbound = false;
    schedule_reset(&gpu->schedule);
}

static void retire_from_slot(struct gpu *gpu) {
    health_change_slot(&gpu->health);
    absence_forget(&gpu->presence);
    retire(gpu);
}

static bool is_gone(const struct pairing *pairing, const struct gpu *gpu) {
    return is_member(gpu) && gpu->presence.found_on == UNKNOWN && is_unpaired(pairing, gpu);
}

// Treats the new card `arrival` as the replacement for `gone`, which the node then no longer
// expects. If `gone` had vanished or kept dropping out, the new card must pass a test before use.
static void replace_card(struct pairing *pairing, const struct found_gpu *arrival,
                         struct gpu *gone) {
    bool was_missing = health_suspects_slot(&gone->health);
    FOR_EACH_GPU (gpu, pairing->node)
        if (gpu != gone && is_gone(pairing, gpu) && are_one_card(gpu, gone)) {
            was_missing |= health_suspects_slot(&gpu->health);
            retire_from_slot(gpu);
        }
    retire_from_slot(gone);
    FOR_EACH_FOUND (found, pairing)
        if (equal(found->seen->identity.card, arrival->seen->identity.card)) {
            found->is_arrival = false;
            found->slot.needs_retest |= was_missing;
        }
}

static void replace_gone_cards(struct pairing *pairing, bool only_in_their_slots) {
    FOR_EACH_FOUND (found, pairing)
        FOR_EACH_GPU (gpu, pairing->node)
            if (found->is_arrival && (!only_in_their_slots || was_in_slot(gpu, found)) &&
                is_gone(pairing, gpu))
                replace_card(pairing, found, gpu);
}

// Stops monitoring a GPU that was not found, if its card is present but is now partitioned
// differently or cannot be used at all.
static void retire_if_repartitioned(const struct pairing *pairing, struct gpu *gpu) {
    FOR_EACH_FOUND (found, pairing) {
        const struct gpu_inspection *seen = found->seen;
        if (!is_on_card(pairing, gpu, found))
            continue;
        if (found->is_new && found->record && !is_seen_only_on_bus(seen))
            health_hand_over(&gpu->health);
        else if (!equal(gpu->identity.id, seen->identity.id) &&
                 !(is_seen_only_on_bus(seen) && seen->access != ACCESS_MISSING))
            continue;
        findings_close(&gpu->health.findings, FINDING_MISSING, CLOSE_RETURN);
        retire(gpu);
    }
}

// If another card has taken this GPU's address, marks the GPU as displaced. It can no longer be
// listed, because a GPU's id is its address, so the node as a whole reports it as missing.
static void displace_if_address_is_taken(const struct pairing *pairing, struct gpu *gpu) {
    FOR_EACH_FOUND (found, pairing) {
        if (gpu->presence.retired || is_on_card(pairing, gpu, found) ||
            !(was_in_slot(gpu, found) || equal(gpu->identity.id, found->seen->identity.id)))
            continue;
        retire_from_slot(gpu);
        findings_require_retest(&gpu->health.findings, KIND_BIT(FINDING_MISSING));
        gpu->presence.displaced = true;
    }
}

static void apply_changes(struct pairing *pairing, struct moment now) {
    struct node *node = pairing->node;
    FOR_EACH_GPU (gpu, node)
        gpu->presence.found_on =
            gpu->identity.platform == pairing->platform ? find_card(pairing, gpu) : UNKNOWN;
    FOR_EACH_FOUND (found, pairing)
        read_slot(pairing, found);
    FOR_EACH_GPU (gpu, node)
        undo_commands_for_slot(pairing, gpu);
    replace_gone_cards(pairing, true);
    replace_gone_cards(pairing, false);

    // Restore the records of returning GPUs first, since adding a new record may delete one of a
    // departed GPU to make room.
    FOR_EACH_FOUND (found, pairing)
        if (found->record && found->is_new)
            reactivate_gpu(node, found->record, now);
    FOR_EACH_FOUND (found, pairing) {
        found->record = found->record ?: node_add_gpu(node, &found->seen->identity, now);
        if (found->record && found->is_new)
            inherit_from_old_partitions(pairing, found);
        if (found->record)
            hand_over_slot(&found->slot, found->record, now);
    }
    FOR_EACH_GPU (gpu, node)
        if (is_unpaired(pairing, gpu)) {
            retire_if_repartitioned(pairing, gpu);
            displace_if_address_is_taken(pairing, gpu);
        }
}

// Handles the usual case quickly. Returns true, with `known` filled, if exactly the known GPUs were
// found, each at its old address.
static bool pair_unchanged(const struct node *node, const struct inspection *inspection,
                           struct gpu *known[MAX_GPUS]) {
    int32_t paired = 0;
    FOR_EACH_GPU (gpu, node) {
        if (gpu->identity.platform != inspection->platform)
            continue;
        int32_t at = 0;
        while (at < inspection->gpu_count && !matches_by_uuid_in_place(gpu, &inspection->gpus[at]))
            at++;
        if (at == inspection->gpu_count || known[at])
            return false;
        known[at] = gpu;
        paired++;
    }
    return paired == inspection->gpu_count;
}

void pairing_apply(struct node *node, const struct inspection *inspection,
                   struct gpu *known[MAX_GPUS], struct moment now) {
    if (pair_unchanged(node, inspection, known))
        return;
    CLEANUP(freep)
    struct found_gpu *found = calloc((size_t)inspection->gpu_count + 1, sizeof *found);
    if (!found)
        return;
    struct pairing pairing = {node, inspection->platform, found, inspection->gpu_count};
    for (int32_t i = 0; i < pairing.count; i++)
        found[i].seen = &inspection->gpus[i];
    pair_matching(&pairing, matches_by_uuid_in_place);
    pair_matching(&pairing, matches_by_uuid);
    pair_matching(&pairing, matches_in_place);
    pair_matching(&pairing, matches_by_last_address);
    apply_changes(&pairing, now);
    for (int32_t i = 0; i < pairing.count; i++)
        known[i] = found[i].record;
}
