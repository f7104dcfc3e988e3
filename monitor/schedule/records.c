#include "monitor/schedule/records.h"

#include <string.h>

#include "monitor/inventory/pairing.h"
#include "monitor/phrase.h"
#include "monitor/workers/blame.h"

struct gpu *records_find_gpu(const struct node *node, const struct gpu_names *names,
                             const struct recorded_work *work) {
    const struct gpu_identity *theirs = &work->gpu;
    FOR_EACH_GPU (gpu, node)
        if (!gpu->presence.retired && gpu_matches_names(names, gpu) &&
            (!*theirs->uuid || strcmp(gpu->identity.uuid, theirs->uuid) == 0) &&
            (!*theirs->id || strcmp(gpu->identity.partition, theirs->partition) == 0))
            return gpu;
    return pairing_find(node, theirs);
}

struct gpu *records_add_unseen_gpu(struct node *node, const struct recorded_work *work,
                                   struct moment now) {
    const struct gpu_identity *identity = &work->gpu;
    const bool can_see = !node->pause.active && !node->inspections[identity->platform].running &&
                         node->drivers[identity->platform].info.status == DRIVER_READY;
    if (can_see || !*identity->id || !node->settings.platforms[identity->platform])
        return NULL;
    // Any card on record at this address has been replaced, so its last passed test no longer
    // counts.
    FOR_EACH_GPU (gpu, node)
        if (strcmp(gpu->identity.card, identity->card) == 0)
            gpu_invalidate_pass(gpu);
    struct gpu *gpu = node_add_gpu(node, identity, now);
    if (gpu)
        gpu->presence.retired = true;
    return gpu;
}

static void apply_failure(const struct node *node, struct gpu *gpu,
                          const struct recorded_work *work, struct moment now) {
    struct strike strike = work->failure;
    strike.at = now;
    strike.round_started = now.wall;
    strike.round_duration = UNKNOWN;
    if (KIND_BIT(strike.kind) & ROUND_FAILURES) {
        blame_gpu(node, gpu, &strike, true, now);
    } else {
        // This failure came from readings under load, and would end by itself on an idle GPU.
        // Record it as an operator's report instead, which lasts until it is cleared.
        health_report(&gpu->health, strike.message, false, now);
        retests_add_strike(&gpu->health.retests, FINDING_REPORTED, &strike);
        if (strike.kind == FINDING_SLOW)
            retests_add_slow_burn(&gpu->health.retests, FINDING_REPORTED, work->burn_seconds,
                                  work->comparison);
    }
    gpu_invalidate_pass(gpu);
}

static void find_untried_links(const struct node *node, const struct gpu *gpu,
                               const struct gpu_names *linked, struct burn_extent *burn) {
    burn->any_link_passed = linked->count > 0;
    FOR_EACH_GPU (other, node) {
        const char *card = other->identity.card;
        bool tried = other->presence.retired || strcmp(card, gpu->identity.card) == 0;
        for (int32_t i = 0; i < linked->count; i++)
            tried |= strcmp(linked->names[i], card) == 0;
        if (!tried && burn->untried.count < MAX_GPUS)
            TEXT_SET(burn->untried.names[burn->untried.count++], card);
    }
}

// Counts a burn (a long stress test) that a client ran towards returning the GPU to service, and
// describes the outcome in `message`. The daemon's settings decide which probes the burn had to
// run.
static void apply_passed_burn(const struct node *node, struct gpu *gpu,
                              const struct recorded_work *work, struct moment now,
                              char message[MESSAGE_SIZE]) {
    const struct round_plan plan = {.probes = ALL_PROBES & ~node->settings.disable,
                                    .advisory = node->settings.advisory};
    struct round round;
    round_begin(&round, &plan, now);
    round.burn.seconds = work->burn_seconds;
    for (enum probe_id probe = 0; probe < PROBE_COUNT; probe++)
        round.probes[probe].result = work->results[probe];
    struct burn_extent burn = {.comparison = work->comparison};
    find_untried_links(node, gpu, &work->linked, &burn);

    struct health_record *health = &gpu->health;
    const struct retest_attempt attempt = {&gpu->identity, &round, &health->speed, &burn};
    char shortfall[MESSAGE_SIZE];
    const bool settled = retests_settle(&health->retests, &health->findings, &attempt, shortfall);
    text_format(message, MESSAGE_SIZE, "it passed a burn of %s",
                phrase_duration(work->burn_seconds).text);
    struct retest needed;
    if (findings_failures(&health->findings) && retests_find_burn(&health->retests, &needed))
        TEXT_SET(shortfall, "its failure has not been cleared");
    if (*shortfall)
        text_append(message, MESSAGE_SIZE, ", which is not its retest: %s", shortfall);
    else if (settled)
        text_append(message, MESSAGE_SIZE, ", which was its retest");
}

void records_apply(struct node *node, struct gpu *gpu, const struct recorded_work *work,
                   struct moment now, char message[MESSAGE_SIZE]) {
    node->last_change = now;
    if (!*work->failure.message) {
        apply_passed_burn(node, gpu, work, now, message);
        return;
    }
    apply_failure(node, gpu, work, now);
    text_format(message, MESSAGE_SIZE, "by `gpuvet %s --record`: %s",
                work->burn_seconds > 0 ? "burn" : "run", work->failure.message);
}
