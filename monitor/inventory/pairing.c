#include "monitor/inventory/pairing.h"

#include <string.h>

#include "monitor/inventory/absence.h"

static bool equal(const char *one, const char *other) {
    return strcmp(one, other) == 0;
}

// By UUID, or by PCI address if either UUID could not be read.
static bool same_card(const struct gpu_identity *one, const struct gpu_identity *other) {
    return *one->uuid && *other->uuid ? equal(one->uuid, other->uuid)
                                      : equal(one->card, other->card);
}

bool is_seen_only_on_bus(const struct gpu_inspection *found) {
    return !access_is_usable(found->access) && !*found->identity.uuid;
}

static bool same_partition(const struct gpu_identity *one, const struct gpu_identity *other) {
    const bool units_differ =
        one->units != UNKNOWN && other->units != UNKNOWN && one->units != other->units;
    return equal(one->partition, other->partition) && !(*one->partition && units_differ);
}

static bool matches_at_same_address(const struct gpu *gpu, const struct gpu_inspection *found) {
    return !gpu->presence.retired && equal(gpu->identity.id, found->identity.id) &&
           same_card(&gpu->identity, &found->identity) &&
           (is_seen_only_on_bus(found) || same_partition(&gpu->identity, &found->identity));
}

static bool matches_at_any_address(const struct gpu *gpu, const struct gpu_inspection *found) {
    const bool same_address = equal(gpu->identity.id, found->identity.id);
    return same_card(&gpu->identity, &found->identity) &&
           (is_seen_only_on_bus(found) ? same_address && gpu->health.strikes.count == 0
                                       : same_partition(&gpu->identity, &found->identity));
}

bool is_unpaired(const struct pairing *pairing, const struct gpu *gpu) {
    for (int32_t i = 0; i < pairing->inspection->gpu_count; i++)
        if (pairing->known[i] == gpu)
            return false;
    return gpu->identity.platform == pairing->inspection->platform;
}

static void pair_matching(const struct node *node, struct pairing *pairing,
                          bool (*matches)(const struct gpu *, const struct gpu_inspection *)) {
    for (int32_t i = 0; i < pairing->inspection->gpu_count; i++)
        FOR_EACH_GPU (gpu, node)
            if (!pairing->known[i] && matches(gpu, &pairing->inspection->gpus[i]) &&
                is_unpaired(pairing, gpu))
                pairing->known[i] = gpu;
}

void pair_known_gpus(const struct node *node, struct pairing *pairing) {
    pair_matching(node, pairing, matches_at_same_address);
    pair_matching(node, pairing, matches_at_any_address);
}

// The health record passes only within one card. Holds also pass to a new card in the same slot,
// since their owner may have named the GPU by its address.
static void inherit_from_replaced_gpus(const struct node *node, const struct pairing *pairing,
                                       struct gpu *heir) {
    FOR_EACH_GPU (old, node) {
        if (!is_unpaired(pairing, old))
            continue;
        const bool its_card = same_card(&old->identity, &heir->identity);
        const bool worse =
            strikes_severity(&old->health.strikes) > strikes_severity(&heir->health.strikes);
        const bool its_slot =
            !old->presence.retired && equal(old->identity.card, heir->identity.card);
        if (its_card || its_slot)
            schedule_inherit(&heir->schedule, &old->schedule, its_card && worse);
        if (its_slot && !its_card)
            health_inherit_slot(&heir->health, &old->health);
        if (!its_card)
            continue;
        health_inherit(&heir->health, &old->health);
        if (*old->identity.driver && *heir->identity.driver &&
            !equal(old->identity.driver, heir->identity.driver))
            health_change_driver(&heir->health);
    }
}

void pair_new_gpus(struct node *node, struct pairing *pairing, struct moment now) {
    for (int32_t i = 0; i < pairing->inspection->gpu_count; i++) {
        if (pairing->known[i])
            continue;
        pairing->known[i] = node_add_gpu(node, &pairing->inspection->gpus[i].identity, now);
        pairing->is_new[i] = true;
        if (pairing->known[i])
            inherit_from_replaced_gpus(node, pairing, pairing->known[i]);
    }
}

bool retire_if_replaced(const struct pairing *pairing, struct gpu *gpu) {
    for (int32_t i = 0; i < pairing->inspection->gpu_count; i++) {
        const struct gpu_inspection *found = &pairing->inspection->gpus[i];
        const bool its_card = same_card(&gpu->identity, &found->identity);
        const bool its_slot = equal(gpu->identity.card, found->identity.card);
        const bool inaccessible = is_seen_only_on_bus(found) && found->access != ACCESS_MISSING;
        const bool inherited = its_card && pairing->is_new[i] && !is_seen_only_on_bus(found);
        if (inherited)
            health_hand_over(&gpu->health);
        else if (!equal(gpu->identity.id, found->identity.id) &&
                 !(its_slot && (!its_card || inaccessible)))
            continue;
        if (its_card) {
            findings_close(&gpu->health.findings, FINDING_MISSING, CLOSE_RETURN);
        } else {
            health_change_slot(&gpu->health);
            absence_forget(&gpu->presence);
        }
        gpu->presence.retired = true;
        gpu->presence.was_listed = gpu->presence.unbound = false;
        schedule_reset(&gpu->schedule);
        return true;
    }
    return gpu->presence.retired;
}
