// Runs a burn, links included, on the cards of cards_model.h, and records it with the world's
// daemon. It stands in for the burn's supervisor, its workers and `--record`.
#pragma once

#include "burn/burn.h"
#include "tests/unit/monitor/cards_model.h"

#define BURN_STEP (250 * MILLISECOND)

struct burn_plan {
    int seconds;
    int only_slot; // UNKNOWN for all
    int job_slot;  // UNKNOWN for no job
    int job_step, signal_step;
    bool daemon_distrusts_probes; // its probes.advisory lists them all
};

static struct {
    struct burn *burn;
    int64_t inspections_seen;
    struct probe_request links; // has no peers unless their worker is running
    int links_done;
    int steps_beside_job;
} burner;

static struct card *card_at(const struct world *world, const char *id) {
    for (int slot = 0; slot < SLOTS; slot++)
        if (!world->devices[slot].absent && strcmp(world->devices[slot].seen.identity.id, id) == 0)
            return &truth.cards[truth.in_slot[slot]];
    return NULL;
}

static int64_t on_burn_start(struct world *world, struct device *device) {
    static struct probe_request request;
    const int slot = slot_of(world, device);
    const struct gpu *gpu = gpu_at(world, slot);
    require(!gpu->round.plan.beside_job);
    assert_int_equal(burn_hooks.prepare_request(burner.burn, gpu, &request, now_in(world)), 0);
    burn_state_find(burner.burn, gpu->identity.id)->stats.progress = (struct burn_progress){
        .phases[BURN_HEAT].seconds = request.burn_seconds, .phase_count = BURN_PHASE_COUNT};
    const bool wrong = truth.cards[truth.in_slot[slot]].defect == WRONG_WHEN_HOT;
    inject_fault(world, slot, WRONG, wrong);
    device->skips_shuffle = false;
    return wrong ? ROUND_TIME : burner.burn->options.duration;
}

static void send_to_link_test(struct message message) {
    assert_int_equal(burn_hooks.extra_worker_message(burner.burn, &message), 0);
}

static void end_link_worker(const struct world *world, enum ending ending) {
    burner.links.peer_count = 0;
    burn_hooks.extra_worker_ended(burner.burn, &(struct process_end){ending}, now_in(world));
}

static bool has_job(const struct world *world, const char *id) {
    for (int slot = 0; slot < SLOTS; slot++)
        if (strcmp(world->devices[slot].seen.identity.id, id) == 0)
            return world->devices[slot].seen.access == ACCESS_BUSY;
    return false;
}

// Makes one copy: each GPU to each, itself included, and then to and from the host. A job on an
// end hangs one of the copies between two GPUs.
static void try_next_link(const struct world *world) {
    const int count = burner.links.peer_count, at = burner.links_done++;
    if (at == count * (count + 2)) {
        const struct probe_report report = {PROBE_transfer, RESULT_PASS, .cases = 1};
        send_to_link_test((struct message){MESSAGE_PROBE, .probe = report});
        send_to_link_test((struct message){MESSAGE_END, .end = {ENDING_DONE}});
        end_link_worker(world, ENDING_DONE);
        return;
    }
    const struct peer *peer = &burner.links.peers[at / (count + 2)];
    const int other = at % (count + 2);
    struct link link = {.result = LINK_BEGUN};
    TEXT_SET(link.from, other <= count ? peer->id : "");
    TEXT_SET(link.to, other < count ? burner.links.peers[other].id : other > count ? peer->id : "");
    if (*link.to && strcmp(peer->avoids, link.to) == 0)
        return;
    send_to_link_test((struct message){MESSAGE_LINK, .link = link});
    const unsigned defects = link_joins_two_gpus(&link) ? 1U << card_at(world, link.from)->defect |
                                                              1U << card_at(world, link.to)->defect
                                                        : 0;
    if ((defects & 1U << LINKS_HANG) || (defects && model.seed % 2 && has_job(world, link.to))) {
        end_link_worker(world, ENDING_HUNG);
        return;
    }
    link.result = defects & 1U << LINKS_CORRUPT ? LINK_FAIL : LINK_PASS;
    send_to_link_test((struct message){MESSAGE_LINK, .link = link});
}

static void review_burn(struct world *world) {
    const int64_t inspections = world->node->inspections[PLATFORM_AMD].ended;
    if (inspections > burner.inspections_seen)
        burn_hooks.inspected(burner.burn, &(struct inspection){PLATFORM_AMD}, now_in(world));
    burner.inspections_seen = inspections;
    if (burner.links.peer_count > 0) {
        burn_hooks.advance(burner.burn, &(struct probe_request){0}, now_in(world));
        if (burn_hooks.should_stop(burner.burn, NULL))
            end_link_worker(world, ENDING_YIELDED);
    } else if (burn_hooks.advance(burner.burn, &burner.links, now_in(world))) {
        burner.links_done = 0;
        send_to_link_test((struct message){MESSAGE_STARTED});
        send_to_link_test((struct message){MESSAGE_DEVICE, .device = {64, UNITS, "HIP"}});
        for (int i = 0; i < burner.links.peer_count; i++)
            require(!has_job(world, burner.links.peers[i].id) || burner.steps_beside_job == 1);
    }
}

static bool is_working_on(const struct world *world, int slot) {
    const struct gpu *gpu = gpu_at(world, slot);
    for (int i = 0; gpu && i < burner.links.peer_count; i++)
        if (strcmp(burner.links.peers[i].id, gpu->identity.id) == 0)
            return true;
    return gpu && gpu_has_worker(gpu);
}

static struct world *burn_world_new(const struct world *daemon, const struct burn_plan *plan) {
    struct world *world = calloc(1, sizeof *world);
    world->settings = daemon->settings;
    world->settings.interval = world->settings.max_age = NEVER;
    world->settings.full_interval = 0;
    world->elapsed = daemon->elapsed;
    world->wall_offset = daemon->wall_offset;
    world->inspection_ends_at = NEVER;
    seat_cards(world);
    for (int slot = 0; slot < SLOTS; slot++)
        world->devices[slot].seen.access = daemon->devices[slot].seen.access;
    world->node = node_new(&world->settings, 1, (struct moment){world->elapsed, world->elapsed});
    world->node->policy.inspection_interval = NEVER;
    if (plan->only_slot != UNKNOWN)
        world->node->policy.gpus = *names_of(world, plan->only_slot);
    memset(&burner, 0, sizeof burner);
    burner.burn = burn_new(world->node, &(struct burn_options){plan->seconds * SECOND}, 0);
    world->before_worker_start = on_burn_start;
    world->check = review_burn;
    node_request_rounds(world->node, &ALL, LEVEL_QUICK, now_in(world));
    return world;
}

static void run_burn(struct world *world, const struct burn_plan *plan) {
    for (int step = 0; !burner.burn->finished; step++) {
        require(step < 1000);
        if (step == plan->signal_step) {
            burn_interrupt(burner.burn, "a signal", now_in(world));
            break;
        }
        if (plan->job_slot != UNKNOWN && step >= plan->job_step) {
            world->devices[plan->job_slot].seen.access = ACCESS_BUSY;
            // Three inspections, a second apart, confirm a job.
            require(++burner.steps_beside_job <= 4 * SECOND / BURN_STEP ||
                    !is_working_on(world, plan->job_slot));
        }
        pass_time(world, BURN_STEP);
        if (burner.links.peer_count > 0)
            try_next_link(world);
    }
    evaluate_node(world->node, now_in(world));
}

static bool some_card_has_bad_links(void) {
    for (int slot = 0; slot < SLOTS; slot++) {
        const int card = truth.in_slot[slot];
        if (card != NO_CARD &&
            (truth.cards[card].defect == LINKS_CORRUPT || truth.cards[card].defect == LINKS_HANG))
            return true;
    }
    return false;
}

// Returns false if the burn neither failed nor passed this GPU.
static bool describe_burn(const struct world *world, const struct gpu *gpu,
                          struct recorded_work *work) {
    const struct burn_state *state = burn_state_find(burner.burn, gpu->identity.id);
    const struct strike *strike = strikes_latest(&gpu->health.strikes, false);
    *work = (struct recorded_work){gpu->identity, .burn_seconds = gpu->round.burn.seconds};
    if (strike) {
        require(card_at(world, gpu->identity.id)->defect == WRONG_WHEN_HOT ||
                some_card_has_bad_links());
        work->failure = *strike;
        return true;
    }
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        work->results[probe] = gpu->round.probes[probe].result;
    FOR_EACH_LINK (link, &burner.burn->links) {
        const struct link *back = links_find(&burner.burn->links, link->to, link->from);
        if (strcmp(link->from, gpu->identity.id) == 0 && link->result == LINK_PASS && back &&
            back->result == LINK_PASS)
            TEXT_SET(work->linked.names[work->linked.count++], link->to);
    }
    return state && burner.burn->finished && state->stage == STAGE_DONE;
}

static void note_recorded(struct card *card, const struct recorded_work *work, bool advisory) {
    if (*work->failure.message) {
        card->accused = true;
        card->passed_at = UNKNOWN;
        card->is_open |= !advisory && work->failure.kind == FINDING_WRONG_RESULT;
        double *owed = &card->owed_burn[*work->failure.burn.peer != '\0'];
        *owed = fmax(*owed, advisory ? 0 : work->burn_seconds);
    } else if (!card->is_open) {
        for (int with_link = 0; with_link <= (work->linked.count > 0); with_link++)
            if (work->burn_seconds >= card->owed_burn[with_link])
                card->owed_burn[with_link] = 0;
    }
}

static void record_burn(struct world *world, const struct world *burnt, int slot, bool advisory) {
    static struct recorded_work work;
    struct node *node = world->node;
    if (burnt->devices[slot].absent || !gpu_at(burnt, slot) ||
        !describe_burn(burnt, gpu_at(burnt, slot), &work))
        return;
    struct gpu *gpu = records_find_gpu(node, names_of(world, slot), &work)
                          ?: records_add_unseen_gpu(node, &work, now_in(world));
    require(gpu && gpu == record_of(node, truth.in_slot[slot]));
    const kind_set before = findings_failures(&gpu->health.findings);
    char message[MESSAGE_SIZE];
    node->settings.advisory = advisory ? ALL_PROBES : 0;
    records_apply(node, gpu, &work, now_in(world), message);
    node->settings.advisory = 0;
    require(!advisory || findings_failures(&gpu->health.findings) == before);
    note_recorded(&truth.cards[truth.in_slot[slot]], &work, advisory);
}

static void burn_and_record(struct world *world, const struct burn_plan *plan) {
    CLEANUP(world_freep) struct world *burnt = burn_world_new(world, plan);
    run_burn(burnt, plan);
    for (int slot = 0; slot < SLOTS; slot++)
        record_burn(world, burnt, slot, plan->daemon_distrusts_probes);
    burn_free(burner.burn);
}
