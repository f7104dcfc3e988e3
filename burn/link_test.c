#include "burn/link_test.h"

#include <string.h>

#include "monitor/schedule/skip_reasons.h"
#include "monitor/workers/blame.h"

static bool card_is_in_link_test(const struct burn *burn, const char *card) {
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->stage == STAGE_TESTING_LINKS && strcmp(gpu->identity.card, card) == 0)
            return true;
    return false;
}

// The other end of this GPU's link on which a worker aborted; empty if none did.
static const char *aborted_peer(const struct burn_state *state) {
    const struct link *link = &state->aborted.link;
    return strcmp(link->from, state->id) == 0 ? link->to : link->from;
}

static bool is_in_link_test(const struct burn *burn, const char *id) {
    const struct burn_state *state = burn_state_find(burn, id);
    return state && state->stage == STAGE_TESTING_LINKS;
}

bool link_test_begin(struct burn *burn, struct probe_request *request, struct moment now) {
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        const struct gpu_identity *identity = &gpu->identity;
        if (state->stage != STAGE_AWAITS_LINKS || request->peer_count == MAX_GPUS ||
            (request->peer_count > 0 && identity->platform != request->gpu.platform))
            continue;
        // Links belong to the card, so only one of its partitions is tested.
        state->stage =
            card_is_in_link_test(burn, identity->card) ? STAGE_DONE : STAGE_TESTING_LINKS;
        if (state->stage == STAGE_DONE)
            continue;
        if (request->peer_count == 0)
            request->gpu = *identity;
        struct peer *peer = &request->peers[request->peer_count++];
        TEXT_SET(peer->id, identity->id);
        TEXT_SET(peer->card, identity->card);
        TEXT_SET(peer->selector, identity->selector);
        TEXT_SET(peer->avoids, aborted_peer(state));
    }
    request->seed = now.wall % SEED_LIMIT;
    request->probes = PROBE_BIT(PROBE_transfer);
    TEXT_SET(request->sysfs, burn->node->settings.sysfs);
    round_begin(&burn->link_round, &(struct round_plan){.probes = request->probes}, now);
    burn->last_link.result = LINK_PASS;
    // Each GPU copies to every GPU, itself included, and to and from the host.
    burn->links_awaited = request->peer_count * (request->peer_count + 2);
    for (int32_t i = 0; i < request->peer_count; i++)
        burn->links_awaited -= is_in_link_test(burn, request->peers[i].avoids);
    return burn->link_test_running = request->peer_count > 0;
}

static bool is_valid_link_end(const struct burn *burn, const char *id) {
    return !*id || is_in_link_test(burn, id);
}

// The card at the link's other end from `gpu`; empty for a copy within it or with the host.
static const char *peer_card(const struct burn *burn, const struct gpu *gpu,
                             const struct link *link) {
    FOR_EACH_BURN_STATE (state, peer, burn)
        if (peer != gpu && link_has_end(link, state->id))
            return peer->identity.card;
    return "";
}

static void fail_gpu(const struct burn *burn, struct gpu *gpu, enum finding_kind kind,
                     const struct link *link, const char *what, struct moment now) {
    struct strike strike = {.kind = kind,
                            .at = now,
                            .round_started = now.wall,
                            .probe = LINKS_PROBE,
                            .level = LEVEL_FULL,
                            .seed = UNKNOWN,
                            .units = gpu->identity.units,
                            .units_wrong = UNKNOWN,
                            .evidence = link->evidence};
    TEXT_FORMAT(strike.message, "a copy from %s to %s %s", *link->from ? link->from : "the host",
                *link->to ? link->to : "the host", what);
    if (link_joins_two_gpus(link) && burn_state_find(burn, link->from)->end.blamed_for &&
        burn_state_find(burn, link->to)->end.blamed_for)
        TEXT_APPEND(strike.message, "; either end, or what joins them, may be at fault");
    struct burn_origin origin = {.seconds = gpu->round.burn.seconds,
                                 .phase = "links",
                                 .temperature_celsius =
                                     gpu->presence.telemetry.readings.temperature_celsius};
    TEXT_SET(origin.peer, peer_card(burn, gpu, link));
    strike_set_burn(&strike, &origin);
    blame_gpu(burn->node, gpu, &strike, true, now);
}

// A copy within one GPU, or between it and the host, counts for that GPU and is not listed as a
// link.
static void record_local_copy(struct burn *burn, const struct link *link) {
    const char *name = !*link->from ? "to_device" : !*link->to ? "to_host" : "copy";
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        state->host_rates_vary |= link_has_end(link, state->id) && link->rate_varies;
        if (link_has_end(link, state->id) && link->result == LINK_PASS)
            stats_set_copy_rate(&state->stats, name, link->bytes_per_second);
        if (link_has_end(link, state->id) && link->result == LINK_FAIL)
            fail_gpu(burn, gpu, FINDING_WRONG_RESULT, link, "arrived wrong",
                     burn->link_round.started);
    }
}

// A link that has corrupted data stays failed, even if it passes for a later worker.
static int store_link(struct burn *burn, const struct link *link) {
    const struct link *before = links_find(&burn->links, link->from, link->to);
    struct link stored = *link;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (link_has_end(link, state->id)) {
            stored.rate_varies |= gpu->identity.link_engines_vary;
            stored.beside_job |= state->beside_job;
        }
    return before && before->result == LINK_FAIL ? 0 : links_put(&burn->links, &stored);
}

// Each link gets two messages, LINK_BEGUN and then its result, so that a hang can be traced to it.
static int handle_link_message(struct burn *burn, const struct link *link) {
    const bool begins = link->result == LINK_BEGUN;
    if (burn->link_round.has_end || !is_valid_link_end(burn, link->from) ||
        !is_valid_link_end(burn, link->to) || begins == (burn->last_link.result == LINK_BEGUN) ||
        (!begins && burn->links_awaited-- == 0))
        return -EBADMSG;
    burn->last_link = *link;
    if (!link_joins_two_gpus(link))
        record_local_copy(burn, link);
    if (begins || !link_joins_two_gpus(link) || link->result == LINK_UNSUPPORTED)
        return 0;
    return store_link(burn, link);
}

int link_test_handle_message(void *context, const struct message *message) {
    struct burn *burn = context;
    return message->type == MESSAGE_LINK ? handle_link_message(burn, &message->link)
                                         : round_add_message(&burn->link_round, message);
}

// The worker hung, crashed or had an error during a copy. Between two GPUs, either may be at fault,
// so both are tested again without that link. A GPU leaves the test at its second such link.
static void handle_abort_on_link(struct burn *burn, const struct strike *strike,
                                 struct moment now) {
    struct aborted_link aborted = {.link = burn->last_link, .kind = strike->kind};
    struct link *link = &aborted.link;
    TEXT_FORMAT(aborted.message, "broke down: %s", strike->message);
    link->result = strike->kind == FINDING_HUNG ? LINK_TIMEOUT : LINK_ERROR;
    const bool is_shared = link_joins_two_gpus(link) && store_link(burn, link) == 0;
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        if (!link_has_end(link, state->id))
            continue;
        if (!is_shared)
            fail_gpu(burn, gpu, strike->kind, link, aborted.message, now);
        if (!is_shared || *aborted_peer(state))
            burn_state_abandon(state, gpu, REASON_INCOMPLETE, "its links were not all tried");
        state->aborted = aborted;
    }
}

void link_test_diagnose(struct burn *burn, struct moment now) {
    struct strike strike;
    if (!burn->link_abort_undiagnosed || !strike_from_round(&burn->link_round, now, &strike))
        return;
    burn->link_abort_undiagnosed = false;
    const char *cause = NULL;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (!cause && link_has_end(&burn->last_link, state->id))
            cause = find_other_cause(burn->node, gpu, burn->link_round.started);
    if (!cause) {
        handle_abort_on_link(burn, &strike, now);
        return;
    }
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (link_has_end(&burn->last_link, state->id))
            burn_state_abandon(state, gpu, gpu_is_busy(gpu) ? REASON_BUSY : REASON_INCOMPLETE,
                               cause);
}

bool link_test_should_stop(const struct burn *burn) {
    struct verdict why;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->stage == STAGE_TESTING_LINKS &&
            find_stop_reason(burn->node, gpu, WORK_LINKS, &why))
            return true;
    return false;
}

// The worker ended early with no link to blame, perhaps because a GPU has disappeared. Try once
// more, after an inspection has had the chance to exclude that GPU.
static void handle_early_exit(struct burn *burn) {
    const char *cause = burn->link_round.message;
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "its links were not all tried: %s",
                *cause ? cause : "the worker left some out");
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        if (state->stage == STAGE_TESTING_LINKS && burn->links_retried)
            burn_state_abandon(state, gpu, REASON_INCOMPLETE, message);
        else if (state->stage == STAGE_TESTING_LINKS)
            state->stage = STAGE_AWAITS_LINKS;
    }
    burn->links_retried = true;
}

void link_test_handle_end(void *context, const struct process_end *end, struct moment now) {
    (void)now;
    struct burn *burn = context;
    struct round *round = &burn->link_round;
    burn->link_test_running = false;
    round_classify_worker_end(round, end);
    burn->link_abort_undiagnosed = burn->last_link.result == LINK_BEGUN && round_aborted(round);
    const bool is_repeated = burn->link_abort_undiagnosed || end->ending == ENDING_YIELDED;
    if (!is_repeated && (round->ending != ENDING_DONE || burn->links_awaited > 0))
        handle_early_exit(burn);
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->stage == STAGE_TESTING_LINKS) {
            state->stage = is_repeated ? STAGE_AWAITS_LINKS : STAGE_DONE;
            state->all_links_tested = !is_repeated && !*aborted_peer(state);
        }
}

// Starts each GPU's `end` afresh for links with these results, and returns their count.
static int32_t list_ends(struct burn *burn, link_results results,
                         struct link_end *ends[MAX_KNOWN_GPUS]) {
    int32_t count = 0;
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        const bool is_slow = speed_slowness(&gpu->health.speed)->rounds >= ROUNDS_TO_DEGRADE;
        state->end = (struct link_end){.id = state->id,
                                       .already_faulty =
                                           results == LINK_BIT(LINK_SLOW)
                                               ? is_slow
                                               : findings_failures(&gpu->health.findings) != 0};
        ends[count++] = &state->end;
    }
    return count;
}

void link_test_assign_blame(struct burn *burn, link_results results) {
    struct link_end *ends[MAX_KNOWN_GPUS];
    links_assign_blame(&burn->links, results, ends, list_ends(burn, results, ends));
}

// Fails the node, and no GPU, if every link over PCIe is broken, or else every link of the first
// kind, and either no one GPU can explain that or a translating IOMMU does.
static void blame_host(struct burn *burn, struct moment now) {
    struct links *links = &burn->links;
    const char *kind = links->count > 0 ? links->list[0].kind : "";
    FOR_EACH_LINK (link, links)
        kind = *link->kind ? kind : "";
    bool by_iommu = false;
    FOR_EACH_BURN_STATE (state, gpu, burn)
        by_iommu |= gpu->presence.telemetry.readings.iommu_translates > 0 &&
                    (!*kind || gpu->identity.platform == PLATFORM_SIM);

    struct link_end *ends[MAX_KNOWN_GPUS];
    const struct link_tally tally =
        links_tally(links, kind, ends, list_ends(burn, BROKEN_LINK, ends));
    if (tally.tried == 0 || tally.broken < tally.tried || (tally.share_a_gpu && !by_iommu))
        return;
    links->hosts_kind = kind;
    findings_open(&burn->node->findings, FINDING_WRONG_RESULT, now,
                  "the host is at fault: every copy between GPUs%s failed, though each GPU is "
                  "right by itself; %s",
                  *kind ? "" : " over PCIe",
                  by_iommu
                      ? "its IOMMU translates addresses, so boot with iommu=pt and turn ACS off"
                  : *kind ? "check the baseboard and its fabric"
                          : "check ACS and the IOMMU, also a hypervisor's")
        ->action = ACTION_CHECK_SOFTWARE;
}

void link_test_fail_gpus(struct burn *burn, struct moment now) {
    blame_host(burn, now);
    link_test_assign_blame(burn, LINK_BIT(LINK_FAIL));
    FOR_EACH_BURN_STATE (state, gpu, burn)
        if (state->end.blamed_for)
            fail_gpu(burn, gpu, FINDING_WRONG_RESULT, state->end.blamed_for, "arrived wrong", now);

    link_test_assign_blame(burn, LINK_BIT(LINK_TIMEOUT) | LINK_BIT(LINK_ERROR));
    FOR_EACH_BURN_STATE (state, gpu, burn) {
        const struct aborted_link *aborted = &state->aborted;
        if (state->end.blamed_for)
            fail_gpu(burn, gpu, aborted->kind, &aborted->link, aborted->message, now);
    }
}
