#include "monitor/node.h"

#include <errno.h>
#include <string.h>

DEFINE_NAMES(report_refusal_names, "malformed", "too_large", "too_frequent", "unknown_gpu",
             "other_user");

static const struct policy DAEMON_POLICY = {
    .seed = UNKNOWN,
    .max_workers = MAX_WORKERS,
    .max_retries = 3,
    .inspection_interval = 30 * SECOND,
    // A requested test that takes longer makes the GPU's state unknown. This matches how long
    // `gpuvet check --fresh` waits.
    .request_timeout = 8 * SECOND,
};

struct node *node_new(const struct settings *settings, uint64_t entropy, struct moment now) {
    struct node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->settings = *settings;
    node->policy = DAEMON_POLICY;
    node->entropy = entropy;
    node->last_change = now;
    node->cards_found = UNKNOWN;
    node->verdict.reason = REASON_STARTING;
    node->pause.since = (struct moment){UNKNOWN, UNKNOWN};
    node->upgraded_at = UNKNOWN;
    event_marks_init(&node->marks);
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        node->drivers[platform].away_since = UNKNOWN;
    return node;
}

static void gpu_free(struct gpu *gpu) {
    json_decref(gpu->totals.last_round);
    free(gpu->before_clear);
    free(gpu);
}

void node_free(struct node *node) {
    if (!node)
        return;
    FOR_EACH_GPU (gpu, node)
        gpu_free(gpu);
    change_log_release(&node->changes);
    free(node);
}

static void remove_at(struct node *node, int32_t at) {
    gpu_free(node->gpus[at]);
    node->gpu_count--;
    for (int32_t i = at; i < node->gpu_count; i++)
        node->gpus[i] = node->gpus[i + 1];
}

static bool is_removable(const struct gpu *gpu) {
    return gpu->presence.retired && !gpu->presence.displaced && gpu->schedule.phase == PHASE_IDLE &&
           !gpu_has_worker(gpu);
}

static bool make_room_for_gpu(struct node *node) {
    for (int32_t i = 0; node->gpu_count == MAX_KNOWN_GPUS && i < node->gpu_count; i++)
        if (is_removable(node->gpus[i]))
            remove_at(node, i);
    return node->gpu_count < MAX_KNOWN_GPUS;
}

struct gpu *node_add_gpu(struct node *node, const struct gpu_identity *identity,
                         struct moment now) {
    struct gpu *gpu = make_room_for_gpu(node) ? calloc(1, sizeof *gpu) : NULL;
    if (!gpu)
        return NULL;
    gpu->identity = *identity;
    gpu->presence.inspected_at = gpu->presence.found_on = UNKNOWN;
    record_init(&telemetry_record, &gpu->presence.telemetry);
    health_init(&gpu->health);
    schedule_init(&gpu->schedule, &node->settings, now);
    holds_add_all(&gpu->schedule.holds, &node->holds);
    gpu->totals.full_round_started = UNKNOWN;
    gpu->worker.pid = UNKNOWN;
    gpu->published =
        (struct published_verdict){.verdict.reason = REASON_STARTING, .since = now.wall};
    // The node had too few cards. This may be the one that was missing, so it must pass a test
    // before use.
    if (findings_find(&node->findings, FINDING_MISSING))
        findings_require_retest(&gpu->health.findings, KIND_BIT(FINDING_MISSING));
    node->gpus[node->gpu_count++] = gpu;
    return gpu;
}

static int compare_ids(const void *one, const void *other) {
    const struct gpu *const *a = one, *const *b = other;
    return strcmp((*a)->identity.id, (*b)->identity.id);
}

void node_prune_and_sort_gpus(struct node *node) {
    for (int32_t i = node->gpu_count - 1; i >= 0; i--) {
        const struct gpu *gpu = node->gpus[i];
        if (is_removable(gpu) && !health_is_worth_keeping(&gpu->health))
            remove_at(node, i);
    }
    qsort(node->gpus, (size_t)node->gpu_count, sizeof(struct gpu *), compare_ids);
}

bool node_is_inspected(const struct node *node) {
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        if (node->settings.platforms[platform] && !node->drivers[platform].inspected)
            return false;
    return true;
}

bool gpu_matches_names(const struct gpu_names *names, const struct gpu *gpu) {
    for (int32_t i = 0; i < names->count; i++)
        if (gpu_name_matches(names->names[i], &gpu->identity))
            return true;
    return names->count == 0;
}

static bool is_selected_by_settings(const struct node *node, const struct gpu *gpu) {
    const struct gpu_names *exclude = &node->settings.exclude;
    return node->settings.platforms[gpu->identity.platform] &&
           !(exclude->count > 0 && gpu_matches_names(exclude, gpu)) &&
           gpu_matches_names(&node->policy.gpus, gpu);
}

bool gpu_is_watched(const struct node *node, const struct gpu *gpu) {
    return !gpu->presence.retired && is_selected_by_settings(node, gpu);
}

bool gpu_is_displaced(const struct node *node, const struct gpu *gpu) {
    return gpu->presence.displaced && is_selected_by_settings(node, gpu);
}

static bool is_uuid_of(const char *name, const struct gpu *gpu) {
    struct gpu_identity only_uuid = {.index = UNKNOWN};
    TEXT_SET(only_uuid.uuid, gpu->identity.uuid);
    return gpu_name_matches(name, &only_uuid);
}

bool gpu_is_named_by_uuid(const struct gpu_names *names, const struct gpu *gpu) {
    for (int32_t i = 0; i < names->count; i++)
        if (is_uuid_of(names->names[i], gpu))
            return true;
    return false;
}

int node_check_names(const struct node *node, const struct gpu_names *names, bool may_be_excluded,
                     char error[MESSAGE_SIZE]) {
    for (int32_t i = 0; i < names->count; i++) {
        bool watched = false, excluded = false;
        FOR_EACH_GPU (gpu, node) {
            if (!gpu_name_matches(names->names[i], &gpu->identity))
                continue;
            watched |= gpu_is_watched(node, gpu) ||
                       (gpu_is_displaced(node, gpu) && is_uuid_of(names->names[i], gpu));
            excluded |= !gpu->presence.retired && node->settings.platforms[gpu->identity.platform];
        }
        if (!watched && !(excluded && may_be_excluded)) {
            text_format(error, MESSAGE_SIZE,
                        excluded ? "the GPU \"%s\" is left alone by gpus.exclude"
                                 : "there is no GPU \"%s\"; `gpuvet list` shows those there are",
                        names->names[i]);
            return -ENOENT;
        }
    }
    return 0;
}

bool gpu_is_held(const struct gpu *gpu) {
    return gpu->schedule.holds.count > 0;
}

bool gpu_is_busy(const struct gpu *gpu) {
    return gpu_is_held(gpu) || (gpu->presence.inspected && gpu->presence.access == ACCESS_BUSY);
}

bool gpu_is_missing(const struct gpu *gpu) {
    return findings_find(&gpu->health.findings, FINDING_MISSING);
}

bool gpu_has_worker(const struct gpu *gpu) {
    return gpu->worker.pid != UNKNOWN;
}

bool gpu_has_pass(const struct node *node, const struct gpu *gpu, struct moment now) {
    return gpu->health.pass_counts &&
           now.steady - gpu->health.last_pass.steady < node->settings.max_age;
}

static bool round_awaits_diagnosis(const struct gpu *gpu) {
    return gpu->schedule.phase == PHASE_DIAGNOSING && !gpu->schedule.discard_round &&
           (round_aborted_non_advisory(&gpu->round) || gpu->round.ending == ENDING_MISSING);
}

bool gpu_may_be_hung(const struct gpu *gpu) {
    return gpu->health.hang_unresolved ||
           (round_awaits_diagnosis(gpu) && gpu->round.ending == ENDING_HUNG);
}

bool gpu_is_retrying(const struct gpu *gpu) {
    const struct schedule_state *schedule = &gpu->schedule;
    const struct retries *retries = &schedule->retries;
    if (retries->left <= 0 || retries->advisory)
        return false;
    if (schedule->phase != PHASE_IDLE)
        return retries->beside_job || !gpu->round.plan.beside_job;
    return (schedule->due || schedule_has_waiting_request(schedule)) &&
           (retries->beside_job || !gpu_is_busy(gpu));
}

bool gpu_wants_retest_round(const struct gpu *gpu) {
    struct retest round;
    return retests_next_round(&gpu->health.retests, &gpu->health.findings, &round);
}

const char *gpu_unconfirmed_failure(const struct gpu *gpu) {
    const struct schedule_state *schedule = &gpu->schedule;
    const struct strike *strike = strikes_latest(&gpu->health.strikes, false);
    if (strike && gpu_is_retrying(gpu))
        return strike->message;
    if (round_awaits_diagnosis(gpu))
        return gpu->round.message;
    if (schedule->phase == PHASE_PROBING && !schedule->discard_round &&
        round_wrong_non_advisory_probes(&gpu->round))
        return "the round that is running has had a wrong result";
    return NULL;
}

bool card_has_worker(const struct node *node, const struct gpu *gpu) {
    FOR_EACH_GPU (other, node)
        if (gpu_has_worker(other) && !other->worker.stuck &&
            strcmp(other->identity.card, gpu->identity.card) == 0)
            return true;
    return false;
}

void gpu_invalidate_pass(struct gpu *gpu) {
    health_invalidate_pass(&gpu->health);
    gpu->schedule.probed_or_skipped = false;
}
