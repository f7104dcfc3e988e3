// A model that knows what is really wrong with each card, and follows the cards from slot to slot.
// It holds the daemon to four rules: a card is its UUID, a failure carries its retest, a pass is
// whole, and one gate and one function of blame serve all work.
#pragma once

#include "monitor/schedule/records.h"
#include "tests/unit/monitor/model.h"

enum { SLOTS = 4, CARDS = 6, NO_CARD = -1, MAX_OWED = 6 };

#define FULL_ROUND_TIME (12 * SECOND)

enum defect {
    SOUND,
    WRONG_FOR_SOME_SEEDS,
    WRONG_ON_ALL_UNITS,
    WRONG_WHEN_HOT,
    LINKS_CORRUPT,
    LINKS_HANG,
    SLOW_MEMORY,
    LEAVES_A_PROBE_OUT,
    DEFECT_COUNT,
};

struct card {
    enum defect defect;
    bool accused; // it has had a defect, or has been reported or blamed for a link
    bool is_open; // it has a failure that only `clear` closes
    struct round_plan owed[MAX_OWED];
    int owed_count;
    struct round_plan strike; // the one that has not failed it yet
    bool has_strike;
    double owed_burn[2]; // the seconds of a burn that need not pass a link, and of one that must
    bool owed_speed;
    int64_t passed_at, struck_at; // UNKNOWN if never

    bool retries_may_share;
};

static struct {
    struct card cards[CARDS];
    int in_slot[SLOTS], seen_in_slot[SLOTS]; // now, and at the last inspection
    bool held[SLOTS];
    int cards_counted_on;
    bool quick_asked[SLOTS]; // and not yet begun or refused
    bool full_asked;
} truth;

static struct gpu *record_of(const struct node *node, int card) {
    char uuid[GPU_NAME_SIZE];
    TEXT_FORMAT(uuid, "GPU-%d", card);
    FOR_EACH_GPU (gpu, node)
        if (strcmp(gpu->identity.uuid, uuid) == 0)
            return gpu;
    return NULL;
}

static int count_cards(const int slots[SLOTS]) {
    int count = 0;
    for (int slot = 0; slot < SLOTS; slot++)
        count += slots[slot] != NO_CARD;
    return count;
}

static int slot_of(const struct world *world, const struct device *device) {
    return (int)(device - world->devices);
}

static void on_cards_inspected(struct world *world) {
    for (int slot = 0; slot < SLOTS; slot++) {
        truth.seen_in_slot[slot] = truth.in_slot[slot];
    }
    truth.cards_counted_on = (int)max64(truth.cards_counted_on, count_cards(truth.in_slot));
}

// Sets what the card's defect does to this round, and holds the round to the gate.
static int64_t on_round_start(struct world *world, struct device *device) {
    const int slot = slot_of(world, device);
    const struct card *card = &truth.cards[truth.in_slot[slot]];
    const struct round_plan *plan = &device->plan;
    if (truth.held[slot] || plan->beside_job) {
        require(world->settings.when_busy == WHEN_BUSY_SHARE && plan->beside_job);
        require(plan->level == LEVEL_QUICK || (truth.full_asked && !plan->is_retry));
        require(!plan->is_retest && (!plan->is_retry || card->retries_may_share));
    }
    const bool wrong = card->defect == WRONG_ON_ALL_UNITS ||
                       (card->defect == WRONG_FOR_SOME_SEEDS && device->rounds % 5 == 1);
    inject_fault(world, slot, WRONG, wrong);
    device->units_wrong = card->defect == WRONG_ON_ALL_UNITS ? UNITS : 1;
    device->bandwidth = card->defect == SLOW_MEMORY ? 3e11 : 1e12;
    device->skips_shuffle = card->defect == LEAVES_A_PROBE_OUT;
    return plan->level == LEVEL_FULL ? FULL_ROUND_TIME : ROUND_TIME;
}

static int find_owed(const struct card *card, const struct round_plan *plan) {
    int at = 0;
    while (at < card->owed_count &&
           (card->owed[at].level != plan->level || card->owed[at].seed != plan->seed))
        at++;
    return at;
}

// Only the first two rounds of a failure are followed, which are those that made it.
static void note_wrong_round(struct card *card, const struct round_plan *plan, bool was_failed) {
    const bool repeats = find_owed(card, plan) < card->owed_count;
    if (card->has_strike && !was_failed) {
        card->owed[card->owed_count++] = card->strike;
        if (find_owed(card, plan) == card->owed_count)
            card->owed[card->owed_count++] = *plan;
    }
    card->is_open |= card->has_strike || repeats;
    card->has_strike = true;
    card->strike = *plan;
    card->retries_may_share = plan->beside_job && plan->level == LEVEL_QUICK;
}

static void on_round_end(struct world *world, const struct fake_worker *worker, enum fault fault) {
    struct card *card = &truth.cards[truth.in_slot[slot_of(world, worker->device)]];
    const struct gpu *gpu = worker->gpu;
    const struct round_plan *plan = &gpu->round.plan;
    if (gpu->schedule.discard_round)
        return;
    if (fault == WRONG) {
        note_wrong_round(card, plan, card->owed_count > 0 || gpu->health.retests.count > 0);
        card->struck_at = world->elapsed;
        card->passed_at = UNKNOWN;
        return;
    }
    if (worker->device->skips_shuffle)
        return;
    card->passed_at = world->elapsed;
    const int at = find_owed(card, plan);
    if (at < card->owed_count && !card->is_open && !plan->beside_job)
        card->owed[at] = card->owed[--card->owed_count];
}

static void note_card_cleared(struct card *card, bool force) {
    card->is_open = card->has_strike = false;
    card->passed_at = UNKNOWN;
    if (force) {
        card->owed_count = 0;
        card->owed_burn[false] = card->owed_burn[true] = 0;
        card->owed_speed = false;
    }
}

static bool card_must_be_failed(const struct card *card) {
    return card->is_open || card->owed_count > 0 || card->owed_burn[false] > 0 ||
           card->owed_burn[true] > 0 || card->owed_speed;
}

static bool another_card_is_healthy_since(const struct world *world, int64_t time) {
    for (int slot = 0; slot < SLOTS; slot++) {
        const int card = truth.seen_in_slot[slot];
        if (card != NO_CARD && truth.cards[card].passed_at > time &&
            gpu_at(world, slot)->published.verdict.reason == REASON_OK)
            return true;
    }
    return false;
}

static void check_card(struct world *world, int slot) {
    struct card *card = &truth.cards[truth.seen_in_slot[slot]];
    const struct gpu *gpu = gpu_at(world, slot);
    require(gpu && gpu == record_of(world->node, truth.seen_in_slot[slot]));
    const enum state state = reason_state(gpu->published.verdict.reason);
    const kind_set failures = findings_failures(&gpu->health.findings);

    card->owed_speed = card->defect == SLOW_MEMORY && (card->owed_speed || (failures & K(SLOW)));
    require(state == STATE_FAILED || !card_must_be_failed(card));
    require(!card->is_open || failures);
    require(card->accused || !(failures & ~K(MISSING) & ~K(FLAPPING)));
    require(state != STATE_HEALTHY || card->passed_at != UNKNOWN);

    const struct finding *wrong = findings_find(&gpu->health.findings, FINDING_WRONG_RESULT);
    require(!wrong || wrong->action == ACTION_REPLACE ||
            !another_card_is_healthy_since(world, card->struck_at));

    const struct round_plan *plan = &gpu->round.plan;
    const bool is_probing = gpu->schedule.phase == PHASE_PROBING;
    require(!is_probing || !truth.held[slot] || plan->beside_job);
    require(!truth.quick_asked[slot] || !is_probing || plan->level == LEVEL_QUICK ||
            plan->is_retest);
    truth.quick_asked[slot] &= !is_probing && schedule_has_request(&gpu->schedule);
}

static void check_cards(struct world *world) {
    // In a pause the cards may have moved, and nobody can know.
    if (memcmp(truth.in_slot, truth.seen_in_slot, sizeof truth.in_slot) != 0)
        return;
    bool has_missing = findings_find(&world->node->findings, FINDING_MISSING);
    FOR_EACH_GPU (gpu, world->node) {
        if (gpu->presence.retired)
            continue;
        has_missing |= gpu_is_missing(gpu);
        FOR_EACH_GPU (other, world->node)
            require(other == gpu || other->presence.retired ||
                    strcmp(other->identity.id, gpu->identity.id) != 0);
    }
    if (world->node->inspections[PLATFORM_AMD].ended > 0)
        require(has_missing == (count_cards(truth.seen_in_slot) < truth.cards_counted_on));
    require(!has_missing || reason_state(world->node->verdict.reason) == STATE_FAILED);
    for (int slot = 0; slot < SLOTS; slot++)
        if (truth.seen_in_slot[slot] != NO_CARD)
            check_card(world, slot);
}

// Makes the world's hardware that of `truth.in_slot`. No job outlives that.
static void seat_cards(struct world *world) {
    for (int slot = 0; slot < SLOTS; slot++) {
        insert_card(world, slot, truth.in_slot[slot]);
        world->devices[slot].absent = truth.in_slot[slot] == NO_CARD;
        struct readings *readings = &world->devices[slot].seen.telemetry.readings;
        readings->memory_total_bytes = 8e10;
        readings->memory_used_bytes = 0;
    }
}

static void cards_attach(struct world *world) {
    memset(&truth, 0, sizeof truth);
    for (int card = 0; card < CARDS; card++)
        truth.cards[card].passed_at = truth.cards[card].struck_at = UNKNOWN;
    for (int slot = 0; slot < SLOTS; slot++) {
        truth.in_slot[slot] = slot < 3 ? slot : NO_CARD;
        truth.seen_in_slot[slot] = NO_CARD;
    }
    seat_cards(world);
    world->before_inspection = on_cards_inspected;
    world->before_worker_start = on_round_start;
    world->before_worker_end = on_round_end;
    world->check = check_cards;
}
