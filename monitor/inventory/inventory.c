#include "monitor/inventory/inventory.h"

#include <math.h>
#include <string.h>

#include "monitor/changes.h"
#include "monitor/inventory/absence.h"
#include "monitor/inventory/pairing.h"

// Records each driver event that is newer than those already recorded. `gpu` is NULL for events of
// the whole node.
static void announce_events(struct node *node, const struct gpu *gpu, struct event_marks *marks,
                            const struct driver_event *events, int32_t count, struct moment now) {
    const bool is_watched = !gpu || gpu_is_watched(node, gpu);
    const int64_t announced_at = marks->announced_at;
    for (const struct driver_event *event = events; event < events + count; event++) {
        if (is_watched && event->last_at > announced_at)
            changes_add_driver_event(node, gpu, event, now);
        marks->announced_at = max64(marks->announced_at, event->last_at);
    }
}

// Fields that the inspection could not read keep their old values.
static void update_identity(struct gpu *gpu, const struct gpu_identity *found) {
    const struct gpu_identity old = gpu->identity;
    struct gpu_identity *identity = &gpu->identity;
    *identity = *found;
    if (!*found->uuid)
        TEXT_SET(identity->uuid, old.uuid);
    if (!*found->serial)
        TEXT_SET(identity->serial, old.serial);
    if (!*found->part_number)
        TEXT_SET(identity->part_number, old.part_number);
    if (!*found->driver)
        TEXT_SET(identity->driver, old.driver);
    if (found->units == UNKNOWN)
        identity->units = old.units;
    if (found->warp_size == UNKNOWN)
        identity->warp_size = old.warp_size;

    if (strcmp(old.id, found->id) != 0) {
        health_change_slot(&gpu->health);
        absence_forget(&gpu->presence);
        schedule_reset(&gpu->schedule);
    }
    if (*old.driver && strcmp(old.driver, identity->driver) != 0) {
        health_change_driver(&gpu->health);
        schedule_reset(&gpu->schedule);
    }
}

// Updates whether the GPU is free, busy or unusable. If it was free and looks busy only while our
// own worker was on its card, the old value is kept.
static void update_access(struct presence *presence, const struct gpu_inspection *found) {
    presence->busy_may_be_ours = presence->had_worker && found->access == ACCESS_BUSY &&
                                 presence->inspected && access_is_idle(presence->access);
    presence->inspected = true;
    presence->exclusive = found->exclusive;
    // Count the inspections in a row that saw a job's process. Memory in use is not enough, since
    // it may be our own worker's.
    presence->inspections_with_job =
        found->access == ACCESS_BUSY && !found->owner_unseen
            ? (int32_t)min64(presence->inspections_with_job + 1, INT16_MAX)
            : 0;
    if (presence->busy_may_be_ours)
        return;
    presence->access = found->access;
    presence->owner_unseen = found->owner_unseen;
    presence->users = found->users;
    TEXT_SET(presence->message, found->message);
}

// Whether the event was logged before gpuvet was upgraded, and is of a kind that the earlier
// release ignored. Acting on such events could drain many nodes at the moment of the upgrade.
static bool predates_upgrade(const struct node *node, const struct driver_event *event) {
    return event->new_in_third_release && event->last_at <= node->third_release_since;
}

// Stores the GPU's readings. The InfoROM check is slow and runs only in occasional thorough
// inspections, so its last result is kept in between.
static void store_telemetry(const struct node *node, struct gpu *gpu, const struct telemetry *found,
                            struct moment now) {
    enum { INTERVALS_BETWEEN_THOROUGH_INSPECTIONS = 12 };
    struct presence *presence = &gpu->presence;
    double *inforom_corrupt = &presence->telemetry.readings.inforom_corrupt;
    const double before = *inforom_corrupt;
    presence->telemetry = *found;
    presence->inspected_at = now.wall;
    if (node->drivers[gpu->identity.platform].thorough)
        presence->thorough_due = now.steady + INTERVALS_BETWEEN_THOROUGH_INSPECTIONS *
                                                  min64(node->settings.interval, DAY);
    else if (isnan(*inforom_corrupt))
        *inforom_corrupt = before;
}

static void update_gpu(struct node *node, struct gpu *gpu, const struct gpu_inspection *found,
                       struct moment now) {
    struct presence *presence = &gpu->presence;
    if (!is_seen_only_on_bus(found))
        update_identity(gpu, &found->identity);
    if (presence->inspected && presence->access == ACCESS_MISSING)
        gpu->health.counters.started_at = UNKNOWN;
    update_access(presence, found);
    if (!access_is_usable(found->access))
        gpu_invalidate_pass(gpu);
    if (found->access != ACCESS_MISSING)
        absence_note_present(gpu, now);

    store_telemetry(node, gpu, &found->telemetry, now);
    struct telemetry checked = found->telemetry;
    // Heat is expected during a burn (a stress test), which checks temperatures itself.
    if (found->burning)
        checked.readings.throttled = checked.readings.temperature_celsius =
            checked.readings.memory_temperature_celsius = NAN;
    // Sensors that do not answer during a stress test, or on an inaccessible GPU, are not faulty.
    if (found->burning || !access_is_usable(found->access))
        checked.readings.sensors_failed = 0;
    // Memory briefly has no owner after each job ends. A running job restarts the timer for leaks,
    // so that two such moments do not look like one long leak.
    if (found->access == ACCESS_BUSY && isnan(checked.readings.memory_unowned_bytes))
        sensors_forget_bad_readings(&gpu->health.counters, KIND_BIT(FINDING_MEMORY_LEAKED));
    for (int32_t i = 0; i < checked.event_count; i++)
        if (predates_upgrade(node, &checked.events[i]))
            checked.events[i].severity = SEVERITY_APPLICATION;
    health_check_telemetry(&gpu->health, &checked, node->upgraded_at, now, node_uptime(node, now));
    announce_events(node, gpu, &gpu->health.counters.marks, found->telemetry.events,
                    found->telemetry.event_count, now);
}

static void mark_unlisted(struct gpu *gpu, const struct driver_info *driver) {
    struct presence *presence = &gpu->presence;
    presence->inspected = true;
    presence->busy_may_be_ours = false;
    presence->inspections_with_job = 0;
    presence->access = ACCESS_MISSING;
    presence->users.count = 0;
    TEXT_SET(presence->message, driver->status == DRIVER_READY ? "the driver no longer lists it"
                                : *driver->message             ? driver->message
                                                               : "its driver is not loaded");
    record_init(&telemetry_record, &presence->telemetry);
    presence->thorough_due = 0;
    gpu->health.counters.wants_second_reading = false;
    sensors_note_gap(&gpu->health.findings);
}

int64_t driver_grace_end(const struct node *node, enum platform platform) {
    const int64_t away_since = node->drivers[platform].away_since;
    return away_since == UNKNOWN ? NEVER : time_after(away_since, node->settings.driver_grace);
}

bool driver_is_in_grace(const struct node *node, enum platform platform, struct moment now) {
    return node->drivers[platform].away_since != UNKNOWN &&
           now.steady < driver_grace_end(node, platform);
}

// True for exactly one partition of each card that is present, so that cards are counted once.
static bool is_first_of_its_card(const struct node *node, const struct gpu *gpu) {
    FOR_EACH_GPU (other, node)
        if (!other->presence.retired && other->presence.access != ACCESS_MISSING &&
            strcmp(other->identity.card, gpu->identity.card) == 0)
            return other == gpu && node->settings.platforms[gpu->identity.platform];
    return false;
}

// Counts the cards that are present, for comparison with gpus.expected. The count stays UNKNOWN
// while a driver or a GPU may yet come back.
static void count_cards(struct node *node, struct moment now) {
    node->cards_found = UNKNOWN;
    bool some_ready = false, some_in_grace = false;
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++) {
        const struct driver *driver = &node->drivers[platform];
        if (!node->settings.platforms[platform])
            continue;
        const bool broken = driver->info.status != DRIVER_READY && driver->away_since == UNKNOWN;
        const bool in_grace = driver_is_in_grace(node, platform, now);
        if (broken || (in_grace && driver->info.status == DRIVER_UNAVAILABLE))
            return;
        some_ready |= driver->info.status == DRIVER_READY;
        some_in_grace |= in_grace;
    }
    int32_t cards = 0;
    FOR_EACH_GPU (gpu, node) {
        if (gpu_is_watched(node, gpu) && gpu->presence.access == ACCESS_MISSING &&
            !gpu_is_missing(gpu))
            return;
        cards += is_first_of_its_card(node, gpu);
    }
    if (some_ready || !some_in_grace)
        node->cards_found = cards;
}

static void update_driver(struct driver *driver, const struct inspection *inspection,
                          struct moment now) {
    driver->info = inspection->driver;
    driver->inspected = true;
    driver->answered = inspection->result == INSPECTION_ANSWERED;
    if (inspection->driver.status == DRIVER_READY || inspection->result == INSPECTION_BROKEN)
        driver->away_since = UNKNOWN;
    else if (driver->away_since == UNKNOWN)
        driver->away_since = now.steady;
}

static void open_missing(struct gpu *gpu, const char *cause, struct moment now) {
    findings_open(&gpu->health.findings, FINDING_MISSING, now, "%s",
                  *cause ? cause : "the driver does not list it");
}

void inventory_expire_grace(const struct node *node, struct gpu *gpu, struct moment now) {
    if (now.steady >= driver_grace_end(node, gpu->identity.platform))
        open_missing(gpu, gpu->presence.message, now);
}

static bool is_on_bus(const struct inspection *inspection, const struct gpu *gpu) {
    for (int32_t i = 0; i < inspection->gpu_count; i++)
        if (strcmp(inspection->gpus[i].identity.card, gpu->identity.card) == 0)
            return true;
    return false;
}

static void update_missing_gpu(const struct node *node, const struct inspection *inspection,
                               struct gpu *gpu, struct moment now) {
    struct presence *presence = &gpu->presence;
    const bool on_bus = is_on_bus(inspection, gpu);
    if (inspection->driver.status == DRIVER_READY)
        absence_note_gone(gpu, on_bus, now);
    else
        presence->unbound = false;
    presence->was_listed = false;
    // Our own inspector process failed, which says nothing about the GPU.
    if (inspection->result == INSPECTION_BROKEN)
        return;
    presence->removed = !on_bus && inspection->driver.status != DRIVER_UNAVAILABLE;
    gpu_invalidate_pass(gpu);
    if (!driver_is_in_grace(node, inspection->platform, now))
        open_missing(gpu, presence->message, now);
}

static void check_node_events(struct node *node, const struct driver_info *driver,
                              struct moment now) {
    for (int32_t i = 0; i < driver->event_count; i++)
        if (!predates_upgrade(node, &driver->events[i]))
            event_check(&node->findings, &node->marks, node->upgraded_at, &driver->events[i], now);
    announce_events(node, NULL, &node->marks, driver->events, driver->event_count, now);
}

// Whether the GPU's next inspection must include the slow checks. They run when due, and always on
// a damaged card, since only they can show that it was repaired.
static bool needs_thorough_inspection(const struct node *node, const struct gpu *gpu,
                                      struct moment now) {
    return gpu_is_watched(node, gpu) && gpu->presence.access != ACCESS_MISSING &&
           (now.steady >= gpu->presence.thorough_due ||
            findings_find(&gpu->health.findings, FINDING_DAMAGED));
}

void inventory_begin_inspection(struct node *node, enum platform platform, struct moment now) {
    struct driver *driver = &node->drivers[platform];
    driver->thorough = driver->info.status != DRIVER_READY;
    FOR_EACH_GPU (gpu, node)
        if (gpu->identity.platform == platform) {
            gpu->presence.had_worker = card_has_worker(node, gpu);
            driver->thorough |= needs_thorough_inspection(node, gpu, now);
        }
    driver->thorough &= !node->policy.only_lists;
}

// Notes that the driver has confirmed which card is at this address. What was kept to undo a `fail`
// or `clear` given for the wrong card is no longer needed.
static void mark_identified(struct gpu *gpu) {
    gpu->presence.identified = true;
    gpu->health.slot_report = (struct slot_report){0};
    free(TAKE(gpu->before_clear));
}

static bool is_among(const struct gpu *gpu, struct gpu *const *gpus, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        if (gpus[i] == gpu)
            return true;
    return false;
}

void inventory_apply_inspection(struct node *node, const struct inspection *inspection,
                                struct moment now) {
    update_driver(&node->drivers[inspection->platform], inspection, now);
    check_node_events(node, &inspection->driver, now);
    struct gpu *known[MAX_GPUS] = {0};
    pairing_apply(node, inspection, known, now);
    for (int32_t i = 0; i < inspection->gpu_count; i++)
        if (known[i])
            update_gpu(node, known[i], &inspection->gpus[i], now);

    FOR_EACH_GPU (gpu, node) {
        if (gpu->identity.platform != inspection->platform)
            continue;
        if (inspection->driver.status == DRIVER_READY)
            mark_identified(gpu);
        if (gpu->presence.retired)
            continue;
        if (!is_among(gpu, known, inspection->gpu_count))
            mark_unlisted(gpu, &inspection->driver);
        if (gpu->presence.access == ACCESS_MISSING)
            update_missing_gpu(node, inspection, gpu, now);
    }
    node_prune_and_sort_gpus(node);
    if (node_is_inspected(node))
        count_cards(node, now);
}

void inventory_apply_round(struct gpu *gpu, struct moment now) {
    const struct round *round = &gpu->round;
    struct presence *presence = &gpu->presence;
    if (round->has_device) {
        TEXT_SET(presence->runtime, round->device.runtime);
        if (gpu->identity.units == UNKNOWN)
            gpu->identity.units = round->device.units;
        if (gpu->identity.warp_size == UNKNOWN)
            gpu->identity.warp_size = round->device.warp_size;
    }
    if (round->ending == ENDING_MISSING) {
        presence->missing_in_runtime = presence->access != ACCESS_MISSING;
        open_missing(gpu, round->message, now);
    } else if (round->has_device && presence->access != ACCESS_MISSING) {
        presence->missing_in_runtime = false;
        findings_close(&gpu->health.findings, FINDING_MISSING, CLOSE_RETURN);
    }
}

void inventory_pause(struct node *node) {
    FOR_EACH_GPU (gpu, node) {
        gpu->presence.identified = false;
        gpu->presence.inspections_with_job = 0;
    }
}

void inventory_resume(struct node *node) {
    for (enum platform platform = 0; platform < PLATFORM_COUNT; platform++)
        node->drivers[platform].away_since = UNKNOWN;
    FOR_EACH_GPU (gpu, node) {
        gpu->presence.was_listed = gpu->presence.unbound = false;
        gpu->presence.thorough_due = 0;
        sensors_forget_bad_readings(&gpu->health.counters, ~(kind_set)0);
        sensors_note_gap(&gpu->health.findings);
    }
}

void inventory_clear(struct gpu *gpu) {
    gpu->presence.retired |= gpu_is_missing(gpu) && gpu->presence.removed;
    gpu->presence.displaced = false;
    absence_forget(&gpu->presence);
}
