#include "cli/recording.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

#include "cli/document.h"
#include "common/log.h"
#include "monitor/clock.h"
#include "monitor/json_build.h"

// The burn's workers are not read meanwhile. This allows for the daemon's inspection and its disk.
#define TIMEOUT_DURING_BURN (4 * SECOND)

struct recording recording_new(const struct options *options, const struct settings *settings) {
    return (struct recording){client_for(options, settings), GIVEN(options, EXPECT), json_object()};
}

void recording_release(struct recording *recording) {
    json_decref(recording->sent);
}

static bool has_text(const json_t *object, const char *key, const char *text) {
    EACH_IN (element, object, key)
        if (strcmp(json_string_value(element) ?: "", text) == 0)
            return true;
    return false;
}

// The daemon reads a driver's findings itself, but cannot know that it took a burn to cause one.
static bool is_worth_recording(const json_t *gpu, const json_t *finding) {
    const int kind = name_find(&finding_kind_names, text_at(finding, "kind"));
    if (kind >= 0 && (KIND_BIT(kind) & ROUND_FAILURES))
        return json_is_object(json_object_get(finding, "evidence"));
    return has_text(json_object_get(gpu, "burn"), "failures", text_at(finding, "kind"));
}

// Takes the reference to `body`, and returns the daemon's status or NULL.
static json_t *send_record(struct client *client, const json_t *gpu, json_t *body) {
    struct gpu_names names = {.count = 1};
    struct gpu_identity identity;
    record_from_json(&gpu_identity_record, gpu, &identity);
    TEXT_SET(names.names[0], identity.id);
    body = json_merged(
        body, json_pack("{so}", "identity", record_to_json(&gpu_identity_record, &identity)));
    return client_control(client, "record", &names, body);
}

static bool has_peer_that_finished(const json_t *status, const json_t *gpu) {
    EACH_IN (other, status, "gpus")
        if (other != gpu && flag_at(json_object_get(other, "burn"), "complete") &&
            text_is(other, "model", text_at(gpu, "model")) &&
            count_at(other, "units") == count_at(gpu, "units"))
            return true;
    return false;
}

// NULL after a round.
static json_t *burn_to_json(const struct recording *recording, const json_t *status,
                            const json_t *gpu) {
    json_t *seconds = json_object_get(json_object_get(gpu, "burn"), "planned_seconds");
    const char *compared_with = recording->has_record                 ? "record"
                                : has_peer_that_finished(status, gpu) ? "peers"
                                                                      : "nothing";
    return seconds
               ? json_pack("{sO ss}", "planned_seconds", seconds, "compared_with", compared_with)
               : NULL;
}

// Takes the reference to `burn`.
static json_t *failure_to_json(const json_t *gpu, json_t *finding, json_t *burn) {
    return json_pack("{sO sO? sO? so*}", "finding", finding, "units", json_object_get(gpu, "units"),
                     "level", json_object_get(json_object_get(gpu, "round"), "level"), "burn",
                     burn);
}

static bool send_failures(struct recording *recording, struct client *client, const json_t *status,
                          bool warn) {
    bool all_sent = true;
    EACH_IN (gpu, status, "gpus")
        EACH_IN (finding, gpu, "findings") {
            char key[MESSAGE_SIZE];
            TEXT_FORMAT(key, "%s %s", text_at(gpu, "id"), text_at(finding, "kind"));
            if (!is_worth_recording(gpu, finding) || flag_at(recording->sent, key) ||
                (!all_sent && !warn && client->exit_status == EX_UNAVAILABLE))
                continue;
            json_auto_t *answer = send_record(
                client, gpu, failure_to_json(gpu, finding, burn_to_json(recording, status, gpu)));
            json_object_set_new(recording->sent, key, json_boolean(answer));
            all_sent &= answer != NULL;
            if (!answer && warn)
                log_warning("the failure of %s is not recorded, so keep jobs off it by other "
                            "means: %s",
                            text_at(gpu, "id"), client->error);
        }
    return all_sent;
}

bool recording_send_failures(void *context, const json_t *status) {
    struct recording *recording = context;
    struct client client = recording->client;
    client.timeout = TIMEOUT_DURING_BURN;
    return send_failures(recording, &client, status, false);
}

static const json_t *find_gpu(const json_t *status, const char *id) {
    EACH_IN (gpu, status, "gpus")
        if (text_is(gpu, "id", id))
            return gpu;
    return NULL;
}

// The cards with which a card's links carried data correctly, both ways.
static json_t *linked_cards_to_json(const json_t *status, const char *card) {
    json_auto_t *ways = json_object();
    json_t *cards = json_array();
    EACH_IN (link, status, "links") {
        const char *from = text_at(find_gpu(status, text_at(link, "from")), "card");
        const char *to = text_at(find_gpu(status, text_at(link, "to")), "card");
        const char *peer = strcmp(from, card) == 0 ? to : strcmp(to, card) == 0 ? from : NULL;
        if (!peer || !(text_is(link, "result", "pass") || text_is(link, "result", "slow")))
            continue;
        if (flag_at(ways, peer))
            cards = json_appended(cards, json_string(peer));
        json_object_set_new(ways, peer, json_true());
    }
    return cards;
}

static json_t *passed_burn_to_json(const struct recording *recording, const json_t *status,
                                   const json_t *gpu) {
    json_t *probes = json_object();
    EACH_IN (probe, json_object_get(gpu, "round"), "probes")
        json_object_set(probes, text_at(probe, "name"), json_object_get(probe, "result"));
    json_t *results = json_pack("{so so}", "probes", probes, "linked",
                                linked_cards_to_json(status, text_at(gpu, "card")));
    return json_pack("{so}", "burn", json_merged(burn_to_json(recording, status, gpu), results));
}

static void send_passed_burn(struct recording *recording, const json_t *status, const json_t *gpu) {
    struct client *client = &recording->client;
    const char *id = text_at(gpu, "id");
    json_auto_t *answer = send_record(client, gpu, passed_burn_to_json(recording, status, gpu));
    const json_t *theirs = find_gpu(answer, id);
    if (!answer)
        log_warning("the burn of %s passed, but the daemon has not heard of it: %s", id,
                    client->error);
    else if (theirs && state_of(theirs) == STATE_FAILED &&
             text_is(theirs, "uuid", text_at(gpu, "uuid")))
        log_warning("%s: %s. The daemon still has it failed: %s", id,
                    *text_at(answer, "recorded") ? text_at(answer, "recorded") : "it passed",
                    text_at(theirs, "message"));
}

// The card at the far end of a GPU's first link that did not pass; empty if there is none.
static const char *find_broken_peer(const json_t *status, const json_t *gpu) {
    EACH_IN (link, status, "links")
        if (text_is(link, "from", text_at(gpu, "id")) && !text_is(link, "result", "pass"))
            return text_at(find_gpu(status, text_at(link, "to")), "card");
    return "";
}

// A burn can find the host at fault for its links. The daemon has no such finding of a node, so
// each GPU that was burned is reported as failed, with a retest that must try its link again.
static bool send_hosts_failure(struct recording *recording, const json_t *status) {
    const char *message = NULL;
    EACH_IN (finding, status, "findings")
        if (text_is(finding, "kind", "wrong_result"))
            message = text_at(finding, "message");
    EACH_IN (gpu, status, "gpus") {
        const double seconds = real_at(json_object_get(gpu, "burn"), "planned_seconds");
        if (!message || !(seconds > 0))
            continue;
        json_auto_t *finding =
            json_pack("{ss ss s{s{sf ss}}}", "kind", "reported", "message", message, "evidence",
                      "burn", "planned_seconds", seconds, "peer", find_broken_peer(status, gpu));
        json_auto_t *answer =
            send_record(&recording->client, gpu,
                        failure_to_json(gpu, finding, burn_to_json(recording, status, gpu)));
        if (!answer)
            log_warning(
                "the host's failure is not recorded, so keep jobs off %s by other means: %s",
                text_at(gpu, "id"), recording->client.error);
    }
    return message;
}

void recording_finish(struct recording *recording, const json_t *status) {
    // After a hangup nobody may be reading, and a warning must not end us with records unsent.
    void (*on_broken_pipe)(int) = signal(SIGPIPE, SIG_IGN);
    fflush(stdout);
    send_failures(recording, &recording->client, status, true);
    const bool host_failed = send_hosts_failure(recording, status);
    EACH_IN (gpu, status, "gpus")
        if (!host_failed && flag_at(json_object_get(gpu, "burn"), "complete") &&
            (state_of(gpu) == STATE_HEALTHY || state_of(gpu) == STATE_DEGRADED))
            send_passed_burn(recording, status, gpu);
    signal(SIGPIPE, on_broken_pipe);
}
