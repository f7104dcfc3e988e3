#include "monitor/burn/linking.h"

#include <string.h>

#include "monitor/workers/blame.h"

static bool has_card(const struct burn *burn, const char *card) {
    FOR_EACH_STINT (stint, gpu, burn)
        if (stint->stage == STAGE_IN_LINKS && strcmp(gpu->identity.card, card) == 0)
            return true;
    return false;
}

// Empty if no link of this GPU has broken down.
static const char *broken_peer(const struct stint *stint) {
    const struct link *link = &stint->breakdown.link;
    return strcmp(link->from, stint->id) == 0 ? link->to : link->from;
}

static bool is_in_links(const struct burn *burn, const char *id) {
    const struct stint *stint = stint_of(burn, id);
    return stint && stint->stage == STAGE_IN_LINKS;
}

bool linking_begin(struct burn *burn, struct probe_request *request, struct moment now) {
    FOR_EACH_STINT (stint, gpu, burn) {
        const struct gpu_identity *identity = &gpu->identity;
        if (stint->stage != STAGE_AWAITS_LINKS || request->peer_count == MAX_GPUS ||
            (request->peer_count > 0 && identity->platform != request->gpu.platform))
            continue;
        // Links are the card's, so one partition stands for all.
        stint->stage = has_card(burn, identity->card) ? STAGE_DONE : STAGE_IN_LINKS;
        if (stint->stage == STAGE_DONE)
            continue;
        if (request->peer_count == 0)
            request->gpu = *identity;
        struct peer *peer = &request->peers[request->peer_count++];
        TEXT_SET(peer->id, identity->id);
        TEXT_SET(peer->card, identity->card);
        TEXT_SET(peer->selector, identity->selector);
        TEXT_SET(peer->avoids, broken_peer(stint));
    }
    request->seed = now.wall % SEED_LIMIT;
    request->probes = PROBE_BIT(PROBE_transfer);
    TEXT_SET(request->sysfs, burn->node->settings.sysfs);
    round_begin(&burn->link_round, &(struct round_plan){.probes = request->probes}, now);
    burn->last_link.result = LINK_PASS;
    burn->links_awaited = request->peer_count * (request->peer_count + 2);
    for (int32_t i = 0; i < request->peer_count; i++)
        burn->links_awaited -= is_in_links(burn, request->peers[i].avoids);
    return burn->linking = request->peer_count > 0;
}

static bool may_be_an_end(const struct burn *burn, const char *id) {
    return !*id || is_in_links(burn, id);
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
    if (link_joins_two_gpus(link) && stint_of(burn, link->from)->end.answers_for &&
        stint_of(burn, link->to)->end.answers_for)
        TEXT_APPEND(strike.message, "; either end, or what joins them, may be at fault");
    health_fail_by_strike(&gpu->health, &strike, now);
}

static bool is_an_end(const struct link *link, const struct stint *stint) {
    return strcmp(link->from, stint->id) == 0 || strcmp(link->to, stint->id) == 0;
}

// A copy that involves one GPU alone is that GPU's affair, and no link of the node's.
static void take_copy(struct burn *burn, const struct link *link) {
    const char *name = !*link->from ? "to_device" : !*link->to ? "to_host" : "copy";
    FOR_EACH_STINT (stint, gpu, burn) {
        if (is_an_end(link, stint) && link->result == LINK_PASS)
            diary_take_copy(&stint->diary, name, link->bytes_per_second);
        if (is_an_end(link, stint) && link->result == LINK_FAIL)
            fail_gpu(burn, gpu, FINDING_WRONG_RESULT, link, "arrived wrong",
                     burn->link_round.started);
    }
}

// One wrong result stands, whatever a later worker finds.
static int keep_link(struct burn *burn, const struct link *link) {
    const struct link *before = links_find(&burn->links, link->from, link->to);
    return before && before->result == LINK_FAIL ? 0 : links_put(&burn->links, link);
}

static int take_link(struct burn *burn, const struct link *link) {
    const bool begins = link->result == LINK_BEGUN;
    if (burn->link_round.has_end || !may_be_an_end(burn, link->from) ||
        !may_be_an_end(burn, link->to) || begins == (burn->last_link.result == LINK_BEGUN) ||
        (!begins && burn->links_awaited-- == 0))
        return -EBADMSG;
    burn->last_link = *link;
    if (!link_joins_two_gpus(link))
        take_copy(burn, link);
    if (begins || !link_joins_two_gpus(link) || link->result == LINK_UNSUPPORTED)
        return 0;
    return keep_link(burn, link);
}

int linking_take_message(struct burn *burn, const struct message *message) {
    return message->type == MESSAGE_LINK ? take_link(burn, &message->link)
                                         : round_take_message(&burn->link_round, message);
}

// One link cannot say which of its ends is at fault, so both go on without it. A GPU's second does.
static void take_breakdown(struct burn *burn, const struct strike *strike, struct moment now) {
    struct breakdown breakdown = {.link = burn->last_link, .kind = strike->kind};
    struct link *link = &breakdown.link;
    TEXT_FORMAT(breakdown.message, "broke down: %s", strike->message);
    link->result = strike->kind == FINDING_HUNG ? LINK_TIMEOUT : LINK_ERROR;
    const bool is_shared = link_joins_two_gpus(link) && keep_link(burn, link) == 0;
    FOR_EACH_STINT (stint, gpu, burn) {
        if (stint->stage == STAGE_IN_LINKS)
            stint->stage = STAGE_AWAITS_LINKS;
        if (!is_an_end(link, stint))
            continue;
        if (!is_shared)
            fail_gpu(burn, gpu, strike->kind, link, breakdown.message, now);
        if (!is_shared || *broken_peer(stint))
            stint_abandon(stint, gpu, REASON_INCOMPLETE, "its links were not all tried");
        stint->breakdown = breakdown;
    }
}

// Where no link is to blame, a GPU may have gone meanwhile. The next inspection leaves that one
// out.
static void take_early_end(struct burn *burn) {
    const char *cause = burn->link_round.message;
    char message[MESSAGE_SIZE];
    TEXT_FORMAT(message, "its links were not all tried: %s",
                *cause ? cause : "the worker left some out");
    FOR_EACH_STINT (stint, gpu, burn) {
        if (stint->stage == STAGE_IN_LINKS && burn->links_retried)
            stint_abandon(stint, gpu, REASON_INCOMPLETE, message);
        else if (stint->stage == STAGE_IN_LINKS)
            stint->stage = STAGE_AWAITS_LINKS;
    }
    burn->links_retried = true;
}

void linking_take_end(struct burn *burn, const struct process_end *end, struct moment now) {
    struct round *round = &burn->link_round;
    struct strike strike;
    burn->linking = false;
    round_classify_worker_end(round, end);
    if (burn->last_link.result == LINK_BEGUN && strike_from_round(round, now, &strike))
        take_breakdown(burn, &strike, now);
    else if (round->ending != ENDING_DONE || burn->links_awaited > 0)
        take_early_end(burn);

    FOR_EACH_STINT (stint, gpu, burn)
        if (stint->stage == STAGE_IN_LINKS) {
            stint->stage = STAGE_DONE;
            stint->linked = !*broken_peer(stint);
        }
}

void linking_find_culprits(struct burn *burn, link_results results) {
    struct link_end *ends[MAX_KNOWN_GPUS];
    int32_t count = 0;
    FOR_EACH_STINT (stint, gpu, burn) {
        const bool is_slow = speed_slowness(&gpu->health.speed)->rounds >= ROUNDS_TO_DEGRADE;
        stint->end =
            (struct link_end){.id = stint->id,
                              .is_the_cause = results == LINK_BIT(LINK_SLOW)
                                                  ? is_slow
                                                  : findings_failures(&gpu->health.findings) != 0};
        ends[count++] = &stint->end;
    }
    links_blame(&burn->links, results, ends, count);
}

void linking_blame(struct burn *burn, struct moment now) {
    linking_find_culprits(burn, LINK_BIT(LINK_FAIL));
    FOR_EACH_STINT (stint, gpu, burn)
        if (stint->end.answers_for)
            fail_gpu(burn, gpu, FINDING_WRONG_RESULT, stint->end.answers_for, "arrived wrong", now);

    linking_find_culprits(burn, LINK_BIT(LINK_TIMEOUT) | LINK_BIT(LINK_ERROR));
    FOR_EACH_STINT (stint, gpu, burn) {
        const struct breakdown *breakdown = &stint->breakdown;
        if (stint->end.answers_for)
            fail_gpu(burn, gpu, breakdown->kind, &breakdown->link, breakdown->message, now);
    }
}
