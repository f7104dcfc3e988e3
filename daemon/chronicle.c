#include "daemon/chronicle.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/log.h"
#include "monitor/status.h"

// The readings that count errors, and so are worth comparing before and after a job.
static const char *const error_counts[] = {
#define X(name, help) #name,
    ERROR_READINGS(X)
#undef X
};

struct chronicle {
    json_t *sightings; // by id: {"at", "seen"}, the last inspection and what it found
    bool paused;
};

static void add(struct daemon *daemon, enum entry_kind kind, const struct gpu *gpu, int64_t at,
                json_t *content) {
    const struct subject subject = {
        .gpu = gpu ? &gpu->identity : NULL,
        .in_sight = gpu && gpu->presence.inspected && !gpu->presence.retired &&
                    gpu->presence.access != ACCESS_MISSING,
    };
    history_add(daemon->history, history_entry_new(kind, subject, at, content));
}

static json_t *event_to_json(const struct node *node, const struct gpu *gpu, const char *kind,
                             const struct verdict *verdict) {
    json_t *event = verdict_to_json(verdict);
    const struct strike *strike = gpu ? strikes_worst(&gpu->health.strikes) : NULL;
    json_object_set_new(event, "kind", json_string(kind));
    json_object_set_new(event, "evidence", evidence_to_json(node, gpu, strike));
    return event;
}

// Those who have held the GPU since `at` or longer, other than `except`.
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
    add(context, ENTRY_ROUND, gpu, gpu->round.started.wall,
        history_summarise_round(round, evidence));
}

static void on_verdict(void *context, const struct gpu *gpu, const struct verdict *verdict) {
    struct daemon *daemon = context;
    const enum state state = reason_state(verdict->reason);
    const bool is_worrying = state <= STATE_DEGRADED && verdict->reason != REASON_STARTING;
    const int priority = state == STATE_FAILED ? LOG_ERR : is_worrying ? LOG_WARNING : LOG_INFO;
    log_line(priority, "%s%s is %s/%s: %s",
             daemon->node->settings.platforms[PLATFORM_SIM] ? "simulated " : "",
             gpu ? gpu->identity.id : "node", name_of(&verdict_state_names, (int)state),
             name_of(&verdict_reason_names, (int)verdict->reason), verdict->message);
    add(daemon, ENTRY_EVENT, gpu, daemon_now(daemon).wall,
        event_to_json(daemon->node, gpu, "state", verdict));
}

static void on_finding(void *context, const struct gpu *gpu, const struct finding *finding) {
    struct daemon *daemon = context;
    const char *subject = gpu ? gpu->identity.id : "node";
    const char *kind = name_of(&finding_kind_names, (int)finding->kind);
    if (finding->open)
        log_info("%s: %s opened: %s", subject, kind, finding->message);
    else
        log_info("%s: %s closed by %s", subject, kind,
                 name_of(&close_reason_names, (int)finding->close_reason));
    hook_add(daemon->hook, gpu, finding);

    json_auto_t *entry = finding_to_json(daemon->node, gpu, finding);
    const char *closer =
        finding->open ? NULL : name_of(&close_reason_names, (int)finding->close_reason);
    if (json_object_update_new(entry, json_pack("{ss ss?}", "event", closer ? "closed" : "opened",
                                                "closed_by", closer)) == 0)
        add(daemon, ENTRY_FINDING, gpu, daemon_now(daemon).wall, TAKE(entry));
}

// It is dated when the driver logged it, which may be long before it was read.
static void on_driver_event(void *context, const struct gpu *gpu,
                            const struct driver_event *event) {
    struct daemon *daemon = context;
    const struct moment now = daemon_now(daemon);
    const int64_t at = now.wall - max64(node_uptime(daemon->node, now) - event->last_at, 0);
    json_t *entry = record_to_json(&driver_event_record, event);
    json_object_set_new(entry, "owners", owners_to_json(gpu, at + EVENT_CLOCK_SLACK, ""));
    add(daemon, ENTRY_DRIVER_EVENT, gpu, at, entry);
}

static json_t *counts_to_json(const struct readings *readings) {
    json_auto_t *all = record_to_json(&readings_record, readings);
    json_t *counts = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(error_counts); i++) {
        const json_t *count = json_object_get(all, error_counts[i]);
        if (json_is_number(count) && fabs(json_number_value(count)) < 0x1p63)
            json_object_set_new(counts, error_counts[i],
                                json_integer(llround(json_number_value(count))));
    }
    return counts;
}

// Most inspections find nothing new, and must not wake the disk.
static void note_sighting(struct daemon *daemon, const struct gpu *gpu) {
    const struct gpu_identity *identity = &gpu->identity;
    const json_t *last = json_object_get(daemon->chronicle->sightings, identity->id);
    const json_t *last_at = json_object_get(last, "at");
    // The counts of a GPU that the driver has lost are not the last ones, but unknown.
    const int64_t at = gpu->presence.access == ACCESS_MISSING ? daemon_now(daemon).wall
                                                              : gpu->presence.inspected_at;
    if (!gpu->presence.inspected || at == json_integer_value(last_at))
        return;
    json_auto_t *counts = counts_to_json(&gpu->presence.telemetry.readings);
    json_t *seen =
        json_pack("[O sss]", counts, identity->uuid, identity->driver, identity->firmware);
    if (!json_equal(seen, json_object_get(last, "seen")))
        add(daemon, ENTRY_SIGHTING, gpu, at,
            json_pack("{sO sO?}", "counts", counts, "unchanged_at", last_at));
    json_object_set_new(daemon->chronicle->sightings, identity->id,
                        json_pack("{sI so}", "at", (json_int_t)at, "seen", seen));
}

void chronicle_review(struct daemon *daemon) {
    FOR_EACH_GPU (gpu, daemon->node)
        if (gpu_is_watched(daemon->node, gpu))
            note_sighting(daemon, gpu);
    if (daemon->chronicle->paused && !daemon->node->pause.active)
        chronicle_command(daemon, NULL, "resume", "the pause has run out");
    daemon->chronicle->paused = daemon->node->pause.active;
}

int chronicle_start(struct daemon *daemon) {
    struct node *node = daemon->node;
    daemon->chronicle = malloc(sizeof *daemon->chronicle);
    if (!daemon->chronicle)
        return -ENOMEM;
    *daemon->chronicle = (struct chronicle){json_object(), node->pause.active};
    node->observer = (struct node_observer){.round = on_round,
                                            .verdict = on_verdict,
                                            .finding = on_finding,
                                            .event = on_driver_event,
                                            .context = daemon};
    add(daemon, ENTRY_START, NULL, daemon_now(daemon).wall,
        json_pack("{ss ss}", "message", "gpuvetd " GPUVET_VERSION " started", "boot_id",
                  node->boot_id));
    return 0;
}

void chronicle_stop(struct daemon *daemon) {
    if (!daemon->chronicle)
        return;
    add(daemon, ENTRY_STOP, NULL, daemon_now(daemon).wall,
        json_pack("{ss}", "message", "gpuvetd stopped"));
    json_decref(daemon->chronicle->sightings);
    free(TAKE(daemon->chronicle));
}

void chronicle_command(struct daemon *daemon, const struct gpu *gpu, const char *command,
                       const char *message) {
    struct verdict verdict = gpu ? gpu->published.verdict : daemon->node->verdict;
    TEXT_SET(verdict.message, message);
    json_t *event = event_to_json(daemon->node, gpu, command, &verdict);
    if (gpu && strcmp(command, "hold") == 0) {
        json_object_set_new(event, "owners", owners_to_json(gpu, NEVER, message));
        // A job needs its first counts, even if the history has been deleted since they changed.
        json_object_del(daemon->chronicle->sightings, gpu->identity.id);
    }
    add(daemon, ENTRY_EVENT, gpu, daemon_now(daemon).wall, event);
    daemon->chronicle->paused &= strcmp(command, "resume") != 0;
}
