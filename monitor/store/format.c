#include "monitor/store/format.h"

#include <errno.h>
#include <string.h>

#include "common/json.h"
#include "monitor/status.h"
#include "monitor/store/files.h"
#include "monitor/store/migration.h"
#include "monitor/store/records.h"

// On a full disk, this key and all that follow it are left out of the stored JSON.
#define LAST_PASSES "last_passes"

// Returns the details of the GPU's last passed test round for storing, or JSON null. They are
// large, so they are stored only if a restarted daemon might not be able to run a new round at
// once.
static json_t *last_pass_to_json(const struct node *node, const struct gpu *gpu) {
    const bool must_wait = node->stopping || node->pause.active || !gpu->presence.inspected ||
                           gpu_is_busy(gpu) || gpu->schedule.skip_reason.reason != REASON_OK;
    if (!must_wait || !gpu->health.pass_counts || !gpu->totals.last_round)
        return json_null();
    return json_pack("{sI sO}", "started", (json_int_t)gpu->totals.last_round_started, "round",
                     gpu->totals.last_round);
}

char *stored_format(const struct node *node) {
    json_auto_t *stored = record_to_json(&stored_node_record, node);
    json_auto_t *gpus = json_array(), *passes = json_array();
    FOR_EACH_GPU (gpu, node)
        if (json_array_append_new(gpus, record_to_json(&stored_gpu_record, gpu)) < 0 ||
            json_array_append_new(passes, last_pass_to_json(node, gpu)) < 0)
            return NULL;
    json_t *rest =
        json_pack("{si sO sO}", "format", VERDICT_FILES_VERSION, "gpus", gpus, LAST_PASSES, passes);
    char *text = json_object_update_new(stored, rest) < 0 ? NULL : json_dumps(stored, JSON_COMPACT);
    return text ? change_log_add_to_object(&node->changes, text) : NULL;
}

void stored_cut_to_essentials(char *text) {
    char *rest = strstr(text, ",\"" LAST_PASSES "\":");
    if (rest)
        stpcpy(rest, "}");
}

static void read_last_pass(const json_t *pass, struct round_totals *totals) {
    json_t *round = json_object_get(pass, "round");
    if (json_is_object(round)) {
        totals->last_round = json_incref(round);
        totals->last_round_started = count_at(pass, "started");
    }
}

static bool has_only_round_failures(const struct strikes *strikes) {
    for (int32_t i = 0; i < strikes->count; i++)
        if (!(KIND_BIT(strikes->list[i].kind) & ROUND_FAILURES))
            return false;
    return true;
}

static int read_node(const json_t *json, struct node *stored) {
    const json_t *gpus = json_object_get(json, "gpus");
    if (record_from_json(&stored_node_record, json, stored) < 0 || !json_is_array(gpus) ||
        json_array_size(gpus) > MAX_KNOWN_GPUS || stored->booted_at == UNKNOWN ||
        !findings_sort(&stored->findings))
        return -EBADMSG;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        struct gpu *gpu = calloc(1, sizeof *gpu);
        if (!gpu)
            return -ENOMEM;
        stored->gpus[stored->gpu_count++] = gpu;
        if (record_from_json(&stored_gpu_record, json_array_get(gpus, i), gpu) < 0 ||
            !findings_sort(&gpu->health.findings) || !has_only_round_failures(&gpu->health.strikes))
            return -EBADMSG;
        read_last_pass(json_array_get(json_object_get(json, LAST_PASSES), i), &gpu->totals);
    }
    return change_log_restore(&stored->changes, json);
}

static int64_t estimate_boot(struct moment last_change, struct moment now) {
    return time_after(max64(last_change.steady, 0),
                      downtime_between(max64(last_change.wall, 0), now.wall - now.steady));
}

// After a restart, rebuilds the test round that failed the GPU, so that the status can show it.
// Whole rounds are too big to store, so it is rebuilt from the stored summary, `strike`.
static void restore_failing_round(struct gpu *gpu) {
    const kind_set failures = findings_failures(&gpu->health.findings) & ROUND_FAILURES;
    const struct strike *strike =
        failures ? strikes_find_cause(&gpu->health.strikes, worst_kind(failures)) : NULL;
    if (!strike)
        return;
    strike_to_round(strike, &gpu->round);
    // If this release lacks the probe that failed, the rebuilt round looks like a pass, so do not
    // show it.
    if (round_outcome(&gpu->round) == OUTCOME_PASS)
        return;
    json_decref(gpu->totals.last_round);
    gpu->totals.last_round = round_to_json(&gpu->round, strike);
    gpu->totals.last_round_started = gpu->round.started.wall;
}

static void restore_gpu(const struct node *node, struct gpu *gpu, bool rebooted,
                        struct moment now) {
    gpu->presence.inspected_at = UNKNOWN;
    record_init(&telemetry_record, &gpu->presence.telemetry);
    sensors_note_gap(&gpu->health.findings);
    schedule_restore(&gpu->schedule, &node->settings, rebooted, now);
    if (rebooted) {
        // An operator's `fail` by address is provisional until we know which card was there. Cards
        // are swapped only with the power off, so if this one was seen in the previous boot, it
        // keeps the failure, and only the provisional note is dropped.
        if (gpu->presence.was_listed)
            gpu->health.slot_report = (struct slot_report){0};
        gpu->presence.was_listed = gpu->presence.unbound = false;
        gpu->worker = (struct worker){.pid = UNKNOWN};
        health_reboot(&gpu->health);
    }
    restore_failing_round(gpu);
}

static void restore_this_boot(struct node *node, const struct node *stored, bool migrated,
                              struct moment now) {
    node->cards_found = stored->cards_found;
    node->holds = stored->holds;
    node->marks = stored->marks;
    node->upgraded_at = migrated ? node_uptime(node, now) : stored->upgraded_at;
    node->third_release_since = stored->third_release_since == UNKNOWN
                                    ? node_uptime(node, now)
                                    : stored->third_release_since;
}

int stored_restore(struct node *node, const char *text, struct moment now) {
    json_auto_t *json = json_loads(text, 0, NULL);
    const bool migrated = stored_migrate(json);
    CLEANUP(node_freep) struct node *stored = calloc(1, sizeof *stored);
    const int error = stored ? read_node(json, stored) : -ENOMEM;
    if (error < 0)
        return error;

    const bool rebooted = strcmp(stored->boot_id, node->boot_id) != 0 ||
                          time_after(stored->booted_at, now.steady) < stored->last_change.steady;
    node->booted_at = rebooted ? estimate_boot(stored->last_change, now) : stored->booted_at;
    now.steady += node->booted_at;
    node->last_change = now;
    node->pause = stored->pause;
    TEXT_SET(node->lost_verdicts, stored->lost_verdicts);
    node->findings = stored->findings;
    node->changes = stored->changes;
    stored->changes = (struct change_log){0};
    if (rebooted)
        findings_close_all(&node->findings, CLOSE_REBOOT);
    else
        restore_this_boot(node, stored, migrated, now);

    FOR_EACH_GPU (gpu, stored) {
        restore_gpu(node, gpu, rebooted, now);
        node->gpus[node->gpu_count++] = gpu;
    }
    stored->gpu_count = 0;
    return 0;
}
