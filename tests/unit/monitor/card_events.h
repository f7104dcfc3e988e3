// The random events of cards_model.h: cards that move, jobs, burns, commands, kills and steps of
// the clock.
#pragma once

#include "tests/unit/monitor/burn_model.h"
#include "tests/unit/monitor/random.h"

static int some_full_slot(void) {
    int slot = random_below(2) ? 0 : random_below(SLOTS);
    while (truth.in_slot[slot] == NO_CARD)
        slot = (slot + 1) % SLOTS;
    return slot;
}

static int some_spare_card(void) {
    for (int card = random_below(CARDS);; card = (card + 1) % CARDS) {
        bool seated = false;
        for (int slot = 0; slot < SLOTS; slot++)
            seated |= truth.in_slot[slot] == card;
        if (!seated)
            return card;
    }
}

// Takes a card out, puts one in, lets two change places, or closes the gaps between addresses.
static void move_cards(void) {
    int *slots = truth.in_slot;
    const int one = some_full_slot(), other = random_below(SLOTS), card = slots[one];
    const int choice = random_below(5);
    if (choice < 2 && count_cards(slots) > 1) {
        slots[one] = NO_CARD;
    } else if (choice < 4) {
        slots[other] = some_spare_card();
    } else {
        slots[one] = slots[other];
        slots[other] = card;
    }
    if (random_below(2))
        return;
    int seated = 0;
    for (int slot = 0; slot < SLOTS; slot++)
        if (slots[slot] != NO_CARD)
            slots[seated++] = slots[slot];
    while (seated < SLOTS)
        slots[seated++] = NO_CARD;
}

static void kill_daemon(struct world *world, bool reboots) {
    for (int slot = 0; slot < SLOTS; slot++) {
        truth.quick_asked[slot] = false;
        truth.held[slot] &= !reboots;
    }
    if (!reboots) {
        restart(world, random_below(60) * SECOND);
        return;
    }
    reboot(world);
    seat_cards(world);
}

static void burn_at_random(struct world *world) {
    const bool is_disturbed = random_below(2);
    const struct burn_plan plan = {
        .seconds = 1 + random_below(3),
        .only_slot = random_below(3) ? UNKNOWN : some_full_slot(),
        .job_slot = is_disturbed && random_below(4) ? some_full_slot() : UNKNOWN,
        .job_step = random_below(20),
        .signal_step = is_disturbed && random_below(3) == 0 ? random_below(40) : UNKNOWN,
        .daemon_distrusts_probes = random_below(8) == 0};
    burn_and_record(world, &plan);
}

static void fail_by_address(struct world *world, int slot) {
    if (!gpu_at(world, slot))
        return;
    node_fail(world->node, names_of(world, slot), "NaNs", now_in(world));
    struct card *card = &truth.cards[truth.in_slot[slot]];
    card->accused = card->is_open = true;
}

// After a swap the command reaches no card: the one that left must keep its failure.
static void clear_by_address(struct world *world, int slot) {
    const bool force = random_below(6) == 0;
    const int meant = truth.in_slot[slot], seen = truth.seen_in_slot[slot];
    if (seen == NO_CARD || !gpu_at(world, slot)->presence.inspected)
        return;
    node_clear(world->node, names_of(world, slot), force, now_in(world));
    if (meant == seen)
        note_card_cleared(&truth.cards[meant], force);
}

static void clear_node(struct world *world) {
    node_clear(world->node, &ALL, false, now_in(world));
    for (int card = 0; card < CARDS; card++)
        note_card_cleared(&truth.cards[card], false);
    truth.cards_counted_on = count_cards(truth.seen_in_slot);
}

static void wait_for_inspection(struct world *world) {
    schedule_inspect_now(world->node);
    pass_time(world, 2 * INSPECTION_TIME);
}

// As in the runbook, or without its pause, its power cycle or its burn.
static void service_node(struct world *world) {
    node_pause(world->node, UNKNOWN, "service", now_in(world));
    run_event_loop(world);
    void (*const check)(struct world *) = TAKE(world->check);
    move_cards();
    seat_cards(world);
    if (random_below(3))
        kill_daemon(world, random_below(2));
    const int command = random_below(6);
    if (command < 2)
        burn_at_random(world);
    if (command == 1 || command == 2)
        fail_by_address(world, some_full_slot());
    if (command == 3)
        clear_by_address(world, some_full_slot());
    else if (random_below(4) == 0)
        kill_daemon(world, false);
    schedule_resume(world->node, now_in(world));
    wait_for_inspection(world);
    // A slot's hold is handed over, unless the slot was left empty.
    for (int slot = 0; slot < SLOTS; slot++)
        truth.held[slot] &= truth.in_slot[slot] != NO_CARD;
    world->check = check;
}

static void start_or_end_job(struct world *world, int slot) {
    if (random_below(2)) {
        node_release(world->node, &ALL, "job");
        for (int each = 0; each < SLOTS; each++) {
            truth.held[each] = false;
            world->devices[each].seen.access = ACCESS_IDLE;
        }
    } else if (random_below(3)) {
        node_hold(world->node, names_of(world, slot), "job", now_in(world));
        truth.held[slot] = true;
    } else {
        world->devices[slot].seen.access = ACCESS_BUSY;
    }
}

static void ask_for_round(struct world *world, int slot) {
    const enum level level = random_below(3) ? LEVEL_QUICK : LEVEL_FULL;
    node_request_rounds(world->node, names_of(world, slot), level, now_in(world));
    truth.full_asked |= level == LEVEL_FULL;
    truth.quick_asked[slot] |= level == LEVEL_QUICK;
}

static void trace_cards(const struct world *world, const char *when) {
    if (!getenv("GPUVET_TRACE"))
        return;
    print_message("seed %d, %.3f s, %s\n", model.seed, in_seconds(world->elapsed), when);
    FOR_EACH_GPU (gpu, world->node)
        print_message("  %s %s%s: %s\n", gpu->identity.uuid, gpu->identity.id,
                      gpu->presence.retired ? " (retired)" : "", gpu->published.verdict.message);
}

static void card_event(struct world *world) {
    const int slot = some_full_slot(), choice = biased_random(24);
    char what[32];
    TEXT_FORMAT(what, "event %d in slot %d", choice, slot);
    trace_cards(world, what);
    struct card *card = &truth.cards[truth.in_slot[slot]];
    if (choice < 4) {
        card->defect = random_below(3) ? (enum defect)biased_random(DEFECT_COUNT) : SOUND;
        card->accused |= card->defect != SOUND;
    } else if (choice < 8) {
        start_or_end_job(world, slot);
    } else if (choice < 13) {
        ask_for_round(world, slot);
    } else if (choice < 15) {
        service_node(world);
    } else if (choice < 17) {
        burn_at_random(world);
    } else if (choice < 19) {
        clear_by_address(world, slot);
    } else if (choice == 19) {
        clear_node(world);
    } else if (choice == 20) {
        kill_daemon(world, random_below(3) == 0);
        wait_for_inspection(world);
    } else if (choice == 21) {
        world->wall_offset += (random_below(801) - 400) * DAY / 3;
    } else if (choice == 22) {
        world->settings.when_busy = random_below(3) ? WHEN_BUSY_SHARE : WHEN_BUSY_SKIP;
        reload(world);
    } else {
        fail_by_address(world, slot);
    }
}

// With one `clear`, one burn, and no --force.
static void repair_cards_and_require_recovery(struct world *world) {
    node_pause(world->node, UNKNOWN, "repair", now_in(world));
    run_event_loop(world);
    for (int card = 0; card < CARDS; card++)
        truth.cards[card].defect = SOUND;
    for (int slot = 0; slot < SLOTS; slot++) {
        truth.held[slot] = false;
        if (truth.in_slot[slot] == NO_CARD)
            truth.in_slot[slot] = some_spare_card();
    }
    seat_cards(world);
    node_release(world->node, &ALL, "job");
    schedule_resume(world->node, now_in(world));
    wait_for_inspection(world);
    clear_node(world);
    pass_time(world, MINUTE);
    burn_and_record(world, &(struct burn_plan){3, UNKNOWN, UNKNOWN, 0, UNKNOWN, false});
    pass_time(world, 6 * MINUTE);
    require(world->node->verdict.reason == REASON_OK);
}

static void run_card_events(struct world *world, int events) {
    static const int64_t waits[] = {0, INSPECTION_TIME, 50 * MILLISECOND, SECOND, 20 * SECOND};
    random_start(model.seed);
    cards_attach(world);
    world->settings.fail_on = K(SLOW);
    world->settings.full_interval = 4 * MINUTE;
    world->settings.when_busy = model.seed % 2 ? WHEN_BUSY_SHARE : WHEN_BUSY_SKIP;
    reload(world);
    finish_rounds(world);
    for (int i = 0; i < events; i++) {
        card_event(world);
        pass_time(world, waits[random_below(ARRAY_SIZE(waits))] * (1 + random_below(4)));
    }
    repair_cards_and_require_recovery(world);
}
