#include "daemon/recorder.h"

#include <errno.h>
#include <string.h>

#include "common/log.h"
#include "daemon/job_tally.h"
#include "monitor/evaluate.h"

// How often the counts of checks that jobs reported are written. A killed daemon loses no more.
#define JOB_TALLY_INTERVAL (10 * MINUTE)

// What the driver last reported about the GPU at one PCI address.
struct gpu_snapshot {
    char id[GPU_ID_SIZE];
    int64_t at; // when it was read, on the monotonic clock
    struct error_counts counts;
    char versions[3 * GPU_NAME_SIZE]; // the GPU's UUID, driver version and firmware version
};

struct recorder {
    struct gpu_snapshot snapshots[MAX_KNOWN_GPUS];
    int64_t last_change_id; // the id of the last change that was passed to the history's thread
};

// Returns a history entry dated now. `gpu` is NULL for an entry about the whole node.
static struct history_entry entry_for(const struct daemon *daemon, enum entry_kind kind,
                                      const struct gpu *gpu) {
    struct history_entry entry = {.kind = kind, .now = daemon_now(daemon)};
    if (gpu) {
        entry.gpu = gpu->identity;
        entry.gpu_is_present = gpu->presence.inspected && !gpu->presence.retired &&
                               gpu->presence.access != ACCESS_MISSING;
    }
    return entry;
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
    const struct daemon *daemon = context;
    const enum state state = reason_state(verdict->reason);
    const bool is_warning =
        state == STATE_DEGRADED || (state == STATE_UNKNOWN && verdict->reason != REASON_STARTING);
    const int priority = state == STATE_FAILED ? LOG_ERR : is_warning ? LOG_WARNING : LOG_INFO;
    log_line(priority, "%s%s is %s/%s: %s",
             daemon->node->settings.platforms[PLATFORM_SIM] ? "simulated " : "",
             gpu ? gpu->identity.id : "node", name_of(&verdict_state_names, (int)state),
             name_of(&verdict_reason_names, (int)verdict->reason), verdict->message);
}

static void on_finding(void *context, const struct gpu *gpu, const struct finding *finding) {
    (void)context;
    const char *subject = gpu ? gpu->identity.id : "node";
    const char *kind = name_of(&finding_kind_names, (int)finding->kind);
    if (finding->open)
        log_info("%s: %s opened: %s", subject, kind, finding->message);
    else
        log_info("%s: %s closed by %s", subject, kind,
                 name_of(&close_reason_names, (int)finding->close_reason));
}

static void follow_changes(struct daemon *daemon) {
    struct change_log *log = &daemon->node->changes;
    int64_t *last_id = &daemon->recorder->last_change_id;
    for (const struct logged_change *change;
         (change = change_log_next(log, FOLLOWER_HISTORY, *last_id)); *last_id = change->id) {
        struct history_entry entry = history_entry_from_change(change);
        history_thread_add(daemon->history, &entry);
    }
    change_log_mark_delivered(log, FOLLOWER_HISTORY,
                              history_thread_sync_changes(daemon->history, log->ready_id));
}

// Adds the GPU's error counts and versions to the history if they differ from `last`, and updates
// `last`. They seldom differ, so this seldom causes a write.
static void snapshot_update(struct daemon *daemon, const struct gpu *gpu,
                            struct gpu_snapshot *last) {
    const struct gpu_identity *identity = &gpu->identity;
    // A missing GPU is no longer inspected, so use the present time to record that its counts are
    // unknown.
    const int64_t at = gpu->presence.access == ACCESS_MISSING
                           ? daemon_now(daemon).steady
                           : daemon->node->inspections[identity->platform].ended_at;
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
        entry.age = entry.now.steady - at;
        entry.snapshot =
            (struct snapshot_entry){snapshot.counts, has_last ? at - last->at : UNKNOWN};
        history_thread_add(daemon->history, &entry);
    }
    *last = snapshot;
}

// Returns the snapshot of the GPU with that id. If there is none, returns the oldest, for reuse.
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
    follow_changes(daemon);
    job_tally_write(daemon, JOB_TALLY_INTERVAL);
}

int recorder_start(struct daemon *daemon) {
    struct node *node = daemon->node;
    daemon->recorder = calloc(1, sizeof *daemon->recorder);
    if (!daemon->recorder)
        return -ENOMEM;
    node->observer = (struct node_observer){
        .round = on_round, .verdict = on_verdict, .finding = on_finding, .context = daemon};
    change_log_open(&node->changes, daemon_now(daemon));
    // Write any changes that the previous daemon stored but had not added to the history.
    follow_changes(daemon);
    struct history_entry entry = entry_for(daemon, ENTRY_START, NULL);
    entry.json =
        json_pack("{ss so}", "boot_id", node->boot_id, "holds", owners_to_json(node, NULL));
    history_thread_add(daemon->history, &entry);
    return 0;
}

void recorder_stop(struct daemon *daemon) {
    if (!daemon->recorder)
        return;
    evaluate_mark_saved(daemon->node, daemon->node->revision);
    follow_changes(daemon);
    job_tally_stop(daemon);
    struct history_entry entry = entry_for(daemon, ENTRY_STOP, NULL);
    history_thread_add(daemon->history, &entry);
    free(TAKE(daemon->recorder));
}

void recorder_add_command(struct daemon *daemon, const struct gpu *gpu, enum event_kind command,
                          const char *message) {
    if (gpu && (command == EVENT_HOLD || command == EVENT_RELEASE))
        job_tally_split(daemon, gpu);
    changes_add_event(daemon->node, gpu, command, message, daemon_now(daemon));
    // A job is reserving the GPU. Forget the last snapshot, so that the error counts at the job's
    // start are written again, in case the history file has been deleted.
    if (gpu && command == EVENT_HOLD)
        *snapshot_find(daemon->recorder, gpu->identity.id) = (struct gpu_snapshot){0};
}
