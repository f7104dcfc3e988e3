#include "monitor/burn/burn.h"

#include <math.h>
#include <string.h>

#include "monitor/burn/judgement.h"
#include "monitor/burn/linking.h"
#include "monitor/schedule/conclusion.h"
#include "monitor/schedule/schedule.h"

#define SAMPLE_INTERVAL SECOND

enum {
    // A daemon's round on the same node is over sooner, as is a driver's memory of our last worker.
    LOOKS_TO_YIELD = 3,
    // Each phase has a turn, however late. A worker that goes on beyond that never ends.
    MAX_LATE_TURNS = 100,
};

// Of a card's memory. The rest is for the partitions' contexts.
static const double PARTITIONS_SHARE = 0.96;

struct burn *burn_new(struct node *node, const struct burn_order *order, int64_t host_bytes) {
    struct burn *burn = calloc(1, sizeof *burn);
    if (!burn)
        return NULL;
    burn->node = node;
    burn->order = *order;
    burn->host_bytes = host_bytes / 2;
    node->burn = burn;
    node->scope.max_workers = MAX_KNOWN_GPUS + PLATFORM_COUNT;
    if (node->settings.when_busy == WHEN_BUSY_SHARE)
        node->settings.when_busy = WHEN_BUSY_SKIP;
    return burn;
}

void burn_free(struct burn *burn) {
    if (!burn)
        return;
    for (int32_t i = 0; i < burn->stint_count; i++)
        free(burn->stints[i]);
    links_release(&burn->links);
    free(burn);
}

static void share_memory(const struct burn *burn, const struct gpu *gpu,
                         struct probe_request *request) {
    int32_t workers = 0, partitions = 0;
    FOR_EACH_GPU (other, burn->node) {
        workers += gpu_is_watched(burn->node, other);
        partitions += strcmp(other->identity.card, gpu->identity.card) == 0;
    }
    const double card = gpu->presence.telemetry.readings.memory_total_bytes;
    request->host_bytes = burn->host_bytes / max64(workers, 1);
    request->card_bytes = partitions > 1 && card > 0 && card < 0x1p62
                              ? (int64_t)(PARTITIONS_SHARE * card / partitions)
                              : UNKNOWN;
}

int burn_begin(struct burn *burn, const struct gpu *gpu, struct probe_request *request,
               struct moment now) {
    struct stint *stint = stint_of(burn, gpu->identity.id);
    if (!stint) {
        stint = burn->stint_count < MAX_KNOWN_GPUS ? malloc(sizeof *stint) : NULL;
        if (!stint)
            return -ENOMEM;
        burn->stints[burn->stint_count++] = stint;
    }
    *stint = (struct stint){.began = now.steady,
                            .failures_before = findings_failures(&gpu->health.findings)};
    TEXT_SET(stint->id, gpu->identity.id);
    diary_init(&stint->diary, &gpu->presence.telemetry.readings);

    request->burn_seconds = in_seconds(burn->order.duration);
    request->advisory = gpu->round.plan.advisory;
    request->selftest = burn->order.plant;
    share_memory(burn, gpu, request);
    return 0;
}

int burn_take_progress(struct burn *burn, struct gpu *gpu, const struct burn_progress *progress) {
    struct stint *stint = stint_of(burn, gpu->identity.id);
    const double seconds = burn_totals(progress).seconds;
    if (!stint || !gpu->round.has_device || gpu->round.has_end || !(seconds >= 0) ||
        progress->phase_count != BURN_PHASE_COUNT || progress->memory_tested_bytes < 0)
        return -EBADMSG;
    const bool stands_still = seconds <= burn_totals(&stint->diary.progress).seconds;
    stint->late_turns += stands_still || seconds > in_seconds(burn->order.duration);
    if (stint->late_turns > MAX_LATE_TURNS)
        return -EBADMSG;
    gpu->round.plan.level = progress->level;
    gpu->round.plan.seed = progress->seed;
    diary_take_progress(&stint->diary, progress);
    return 0;
}

// Memory in use proves nothing here, since it may be ours.
static bool shows_job(const struct inspection *inspection, const char *id) {
    for (int32_t i = 0; i < inspection->gpu_count; i++)
        if (strcmp(inspection->gpus[i].identity.id, id) == 0)
            return inspection->gpus[i].access == ACCESS_BUSY && !inspection->gpus[i].owner_unseen;
    return false;
}

// A GPU that fell off the bus and came back is not to be accepted, and no round can make up for it.
static void keep_failure(struct stint *stint, struct findings *findings, struct moment now) {
    const struct finding *kept = &stint->failure;
    const kind_set failures = findings_failures(findings);
    if (failures)
        stint->failure = *findings_find(findings, worst_kind(failures));
    else if (kept->open)
        findings_open(findings, kept->kind, now, "%s", kept->message);
    findings_end_retest(findings, findings_failures(findings));
}

void burn_take_inspection(struct burn *burn, const struct inspection *inspection,
                          struct moment now) {
    FOR_EACH_STINT (stint, gpu, burn) {
        if (gpu->identity.platform != inspection->platform)
            continue;
        const struct readings *readings = &gpu->presence.telemetry.readings;
        // Trouble that passes belongs on the record too.
        sensors_note_gap(&gpu->health.findings);
        keep_failure(stint, &gpu->health.findings, now);
        stint->looks_with_job = shows_job(inspection, stint->id) ? stint->looks_with_job + 1 : 0;
        diary_count_errors(&stint->diary, readings);
        if (gpu->schedule.phase == PHASE_PROBING)
            diary_take_sample(&stint->diary, readings, in_seconds(now.steady - stint->began));
    }
}

bool burn_wants_stopped(const struct burn *burn, const struct gpu *gpu) {
    const struct stint *stint = stint_of(burn, gpu->identity.id);
    return stint && (findings_failures(&gpu->health.findings) & ~stint->failures_before ||
                     stint->looks_with_job >= LOOKS_TO_YIELD);
}

static void take_round(struct stint *stint, struct gpu *gpu) {
    const struct round *round = &gpu->round;
    const double seconds = burn_totals(&stint->diary.progress).seconds;
    stint->stage = round->ending == ENDING_DONE ? STAGE_AWAITS_LINKS : STAGE_OUT;
    stint->diary.cycles = median_cycles(&round->measurements);
    if (round->ending == ENDING_YIELDED && stint->looks_with_job >= LOOKS_TO_YIELD)
        stint_abandon(stint, gpu, REASON_BUSY, "a job took the GPU during the burn");
    else if (round_outcome(round) == OUTCOME_PASS && !(seconds > 0))
        stint_abandon(stint, gpu, REASON_INCOMPLETE, "the worker did not burn; reinstall gpuvet");
}

static bool is_inspected(const struct burn *burn, enum platform platform) {
    const struct inspections *inspections = &burn->node->inspections[platform];
    return !burn->node->settings.platforms[platform] || inspections->stuck ||
           inspections->ended > burn->outdated_inspection[platform];
}

static void sample_each_second(struct burn *burn, struct moment now) {
    const int64_t next = now.steady + SAMPLE_INTERVAL - now.steady % SAMPLE_INTERVAL;
    FOR_EACH_STINT (stint, gpu, burn)
        schedule_inspection_by(burn->node, gpu->identity.platform, next);
}

// Returns whether the node has been inspected since its last worker ended.
static bool settle(struct burn *burn) {
    struct node *node = burn->node;
    FOR_EACH_STINT (stint, gpu, burn)
        if (stint->stage == STAGE_BURNING && gpu->schedule.phase == PHASE_IDLE)
            take_round(stint, gpu);

    const bool was_quiet = burn->quiet;
    bool settled = burn->quiet = !burn->linking && schedule_is_idle(node);
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        if (burn->quiet && !was_quiet) {
            burn->outdated_inspection[platform] = node->inspections[platform].begun;
            schedule_inspection_by(node, platform, 0);
        }
        settled &= is_inspected(burn, platform);
    }
    return settled;
}

static bool may_have_job(const struct burn *burn) {
    FOR_EACH_STINT (stint, gpu, burn)
        if (stint->stage == STAGE_AWAITS_LINKS && stint->looks_with_job > 0 &&
            stint->looks_with_job < LOOKS_TO_YIELD &&
            !burn->node->inspections[gpu->identity.platform].stuck)
            return true;
    return false;
}

static void sift_for_links(struct burn *burn) {
    FOR_EACH_STINT (stint, gpu, burn) {
        if (stint->stage != STAGE_AWAITS_LINKS)
            continue;
        if (stint->looks_with_job > 0)
            stint_abandon(stint, gpu, REASON_BUSY,
                          "a job took the GPU before its links were tried");
        else if (findings_failures(&gpu->health.findings) || gpu->presence.access < ACCESS_BUSY ||
                 gpu_has_worker(gpu))
            stint_abandon(stint, gpu, REASON_INCOMPLETE, "its links could not be tried");
    }
}

bool burn_advance(struct burn *burn, struct probe_request *request, struct moment now) {
    if (burn->over || burn->node->stopping)
        return false;
    sample_each_second(burn, now);
    if (!settle(burn) || may_have_job(burn))
        return false;
    sift_for_links(burn);
    burn->quiet = false;
    if (linking_begin(burn, request, now))
        return true;
    burn_judge(burn, now);
    burn->over = true;
    return false;
}

void burn_interrupt(struct burn *burn, const char *cause, struct moment now) {
    if (burn->over)
        return;
    linking_blame(burn, now);
    if (burn->order.yardstick)
        yardstick_find_lack(burn->order.yardstick, burn->node, NULL, 0, &burn->links,
                            burn->node->scope.lack);
    FOR_EACH_GPU (gpu, burn->node) {
        const struct stint *stint = stint_of(burn, gpu->identity.id);
        if (stint ? stint->stage != STAGE_OUT : !gpu->schedule.probed_or_skipped)
            gpu_withhold_pass(gpu, REASON_INCOMPLETE, cause);
    }
}

int burn_add_to_status(const struct burn *burn, json_t *status) {
    const json_t *gpus = json_object_get(status, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        json_t *gpu = json_array_get(gpus, i);
        const struct stint *stint = stint_of(burn, json_string_value(json_object_get(gpu, "id")));
        json_t *record =
            stint ? diary_to_json(&stint->diary, burn->over && stint->stage == STAGE_DONE)
                  : json_null();
        if (json_object_set_new(gpu, "burn", record) < 0)
            return -ENOMEM;
    }
    return json_object_set_new(status, "links", links_to_json(&burn->links)) < 0 ? -ENOMEM : 0;
}
