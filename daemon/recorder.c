#include "daemon/recorder.h"

#include <errno.h>
#include <string.h>

#include "common/log.h"
#include "monitor/status.h"

// What the last inspection found of the GPU at one address.
struct gpu_snapshot {
    char id[GPU_ID_SIZE];
    int64_t at;
    struct error_counts counts;
    char versions[3 * GPU_NAME_SIZE]; // its UUID, driver and firmware
};

struct recorder {
    struct gpu_snapshot snapshots[MAX_KNOWN_GPUS];
    bool paused;
};

// An entry for the present time. `gpu` is NULL for the whole node.
static struct history_entry entry_for(const struct daemon *daemon, enum entry_kind kind,
                                      const struct gpu *gpu) {
    struct history_entry entry = {.kind = kind, .at = daemon_now(daemon).wall};
    if (gpu) {
        entry.gpu = gpu->identity;
        entry.gpu_is_present = gpu->presence.inspected && !gpu->presence.retired &&
                               gpu->presence.access != ACCESS_MISSING;
    }
    return entry;
}

static struct history_entry entry_for_event(const struct daemon *daemon, const struct gpu *gpu,
                                            enum event_kind kind, const struct verdict *verdict) {
    struct history_entry entry = entry_for(daemon, ENTRY_EVENT, gpu);
    const struct strike *strike = gpu ? strikes_worst(&gpu->health.strikes) : NULL;
    json_auto_t *evidence = evidence_to_json(daemon->node, gpu, strike);
    entry.event = (struct event_entry){kind, *verdict};
    entry.evidence = history_column_from_json(evidence);
    return entry;
}

// The owners whose holds on the GPU began by `at`, other than `except`.
static json_t *owners_to_json(const struct gpu *gpu, int64_t at, const char *except) {
    json_t *owners = json_array();
    for (int32_t i = 0; gpu && i < gpu->schedule.holds.count; i++) {
        const struct hold *hold = &gpu->schedule.holds.list[i];
        if (hold->since <= at && strcmp(hold->owner, except) != 0)
            json_array_append_new(owners, json_string(hold->owner));
    }
    return owners;
}

static void on_round(void *context, const struct gpu *gpu, const json_t *round,
                     const json_t *evidence) {
    struct daemon *daemon = context;
    struct history_entry entry = entry_for(daemon, ENTRY_ROUND, gpu);
    history_entry_set_round(&entry, &gpu->round, round);
    entry.evidence = history_column_from_json(evidence);
    history_thread_add(daemon->history, &entry);
}

static void on_verdict(void *context, const struct gpu *gpu, const struct verdict *verdict) {
    struct daemon *daemon = context;
    const enum state state = reason_state(verdict->reason);
    const bool is_warning =
        state == STATE_DEGRADED || (state == STATE_UNKNOWN && verdict->reason != REASON_STARTING);
    const int priority = state == STATE_FAILED ? LOG_ERR : is_warning ? LOG_WARNING : LOG_INFO;
    log_line(priority, "%s%s is %s/%s: %s",
             daemon->node->settings.platforms[PLATFORM_SIM] ? "simulated " : "",
             gpu ? gpu->identity.id : "node", name_of(&verdict_state_names, (int)state),
             name_of(&verdict_reason_names, (int)verdict->reason), verdict->message);
    struct history_entry entry = entry_for_event(daemon, gpu, EVENT_STATE, verdict);
    history_thread_add(daemon->history, &entry);
}

static void on_finding(void *context, const struct gpu *gpu, const struct finding *finding) {
    struct daemon *daemon = context;
    const char *subject = gpu ? gpu->identity.id : "node";
    const char *kind = name_of(&finding_kind_names, (int)finding->kind);
    const char *closed_by =
        finding->open ? NULL : name_of(&close_reason_names, (int)finding->close_reason);
    if (finding->open)
        log_info("%s: %s opened: %s", subject, kind, finding->message);
    else
        log_info("%s: %s closed by %s", subject, kind, closed_by);
    hook_add(daemon->hook, gpu, finding);

    json_auto_t *json = finding_to_json(daemon->node, gpu, finding);
    json_object_update_new(json, json_pack("{ss ss?}", "event", finding->open ? "opened" : "closed",
                                           "closed_by", closed_by));
    struct history_entry entry = entry_for(daemon, ENTRY_FINDING, gpu);
    entry.finding = history_column_from_json(json);
    if (entry.finding)
        history_thread_add(daemon->history, &entry);
}

// The entry is dated when the driver logged the event, which may be long before we read it.
static void on_driver_event(void *context, const struct gpu *gpu,
                            const struct driver_event *event) {
    struct daemon *daemon = context;
    const struct moment now = daemon_now(daemon);
    struct history_entry entry = entry_for(daemon, ENTRY_DRIVER_EVENT, gpu);
    entry.at = now.wall - max64(node_uptime(daemon->node, now) - event->last_at, 0);
    entry.driver_event = *event;
    entry.owners = owners_to_json(gpu, entry.at + EVENT_CLOCK_SLACK, "");
    history_thread_add(daemon->history, &entry);
}

// Adds an entry only if something differs from `last`, so that most inspections cause no write.
static void snapshot_update(struct daemon *daemon, const struct gpu *gpu,
                            struct gpu_snapshot *last) {
    const struct gpu_identity *identity = &gpu->identity;
    // A missing GPU has no new inspection time, but its counts have now become unknown.
    const int64_t at = gpu->presence.access == ACCESS_MISSING ? daemon_now(daemon).wall
                                                              : gpu->presence.inspected_at;
    const bool has_last = strcmp(last->id, identity->id) == 0;
    if (!gpu->presence.inspected || (has_last && at == last->at))
        return;
    struct gpu_snapshot snapshot = {
        .at = at, .counts = error_counts_from_readings(&gpu->presence.telemetry.readings)};
    TEXT_SET(snapshot.id, identity->id);
    TEXT_FORMAT(snapshot.versions, "%s/%s/%s", identity->uuid, identity->driver,
                identity->firmware);
    if (!has_last || strcmp(snapshot.versions, last->versions) != 0 ||
        memcmp(&snapshot.counts, &last->counts, sizeof snapshot.counts) != 0) {
        struct history_entry entry = entry_for(daemon, ENTRY_SNAPSHOT, gpu);
        entry.at = at;
        entry.snapshot = (struct snapshot_entry){snapshot.counts, has_last ? last->at : UNKNOWN};
        history_thread_add(daemon->history, &entry);
    }
    *last = snapshot;
}

// The snapshot for that address or, if there is none, the oldest one, to be overwritten.
static struct gpu_snapshot *snapshot_find(struct recorder *recorder, const char *id) {
    struct gpu_snapshot *oldest = recorder->snapshots;
    for (size_t i = 0; i < ARRAY_SIZE(recorder->snapshots); i++) {
        struct gpu_snapshot *snapshot = &recorder->snapshots[i];
        if (strcmp(snapshot->id, id) == 0)
            return snapshot;
        if (snapshot->at < oldest->at)
            oldest = snapshot;
    }
    return oldest;
}

void recorder_poll(struct daemon *daemon) {
    FOR_EACH_GPU (gpu, daemon->node)
        if (gpu_is_watched(daemon->node, gpu))
            snapshot_update(daemon, gpu, snapshot_find(daemon->recorder, gpu->identity.id));
    if (daemon->recorder->paused && !daemon->node->pause.active)
        recorder_add_command(daemon, NULL, EVENT_RESUME, "the pause has run out");
    daemon->recorder->paused = daemon->node->pause.active;
}

int recorder_start(struct daemon *daemon) {
    struct node *node = daemon->node;
    daemon->recorder = calloc(1, sizeof *daemon->recorder);
    if (!daemon->recorder)
        return -ENOMEM;
    daemon->recorder->paused = node->pause.active;
    node->observer = (struct node_observer){.round = on_round,
                                            .verdict = on_verdict,
                                            .finding = on_finding,
                                            .event = on_driver_event,
                                            .context = daemon};
    struct history_entry entry = entry_for(daemon, ENTRY_START, NULL);
    TEXT_SET(entry.boot_id, node->boot_id);
    history_thread_add(daemon->history, &entry);
    return 0;
}

void recorder_stop(struct daemon *daemon) {
    if (!daemon->recorder)
        return;
    struct history_entry entry = entry_for(daemon, ENTRY_STOP, NULL);
    history_thread_add(daemon->history, &entry);
    free(TAKE(daemon->recorder));
}

void recorder_add_command(struct daemon *daemon, const struct gpu *gpu, enum event_kind command,
                          const char *message) {
    const struct verdict *verdict = gpu ? &gpu->published.verdict : &daemon->node->verdict;
    struct history_entry entry = entry_for_event(daemon, gpu, command, verdict);
    TEXT_SET(entry.event.verdict.message, message);
    if (gpu && command == EVENT_HOLD) {
        entry.owners = owners_to_json(gpu, NEVER, message);
        // Forces a new snapshot: the job needs its starting counts even if the file was deleted.
        *snapshot_find(daemon->recorder, gpu->identity.id) = (struct gpu_snapshot){0};
    }
    history_thread_add(daemon->history, &entry);
    if (command == EVENT_RESUME)
        daemon->recorder->paused = false;
}
